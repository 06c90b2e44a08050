"""Boneh-Franklin identity-based encryption to a drand round, as tlock does it.

Gailly, Melissaris and Romailler (2023), with signatures on G1. Unaudited.
"""

import hashlib
from itertools import count

from py_arkworks_bls12381 import GT, G1Point, G2Point, Scalar

from forecast_gym.proof.trust import Chain

_DST = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_"
_ORDER = 0x73EDA753299D7D483339D80809A1D80553BDA402FFFE5BFEFFFFFFFF00000001
KEY_BYTES = 16
_G2_BYTES = 96


def round_point(number: int) -> G1Point:
    """What the chain signs in this round."""
    return G1Point.hash_to_curve(hashlib.sha256(number.to_bytes(8, "big")).digest(), _DST)


def is_beacon(chain: Chain, number: int, signature: bytes) -> bool:
    try:
        point = G1Point.from_compressed_bytes(signature)
    except ValueError:
        return False
    return GT.pairing(point, G2Point()) == GT.pairing(round_point(number), _public_key(chain))


def wrap(chain: Chain, number: int, key: bytes, sigma: bytes) -> bytes:
    r = _scalar(sigma, key)
    shared = GT.pairing(round_point(number) * r, _public_key(chain))
    return (
        (G2Point() * r).to_compressed_bytes() + _mask(sigma, b"IBE-H2", gt_bytes(shared)) + _mask(key, b"IBE-H4", sigma)
    )


def unwrap(signature: bytes, wrapped: bytes) -> bytes:
    """The key, or a ValueError."""
    if len(wrapped) != _G2_BYTES + 2 * KEY_BYTES:
        raise ValueError("its wrapped key has the wrong length")
    u = G2Point.from_compressed_bytes(wrapped[:_G2_BYTES])
    shared = GT.pairing(G1Point.from_compressed_bytes(signature), u)
    sigma = _mask(wrapped[_G2_BYTES:-KEY_BYTES], b"IBE-H2", gt_bytes(shared))
    key = _mask(wrapped[-KEY_BYTES:], b"IBE-H4", sigma)
    if G2Point() * _scalar(sigma, key) != u:
        raise ValueError("the beacon does not open it")
    return key


def gt_bytes(element: GT) -> bytes:
    # arkworks has no other way out of GT, so its version is pinned and a known answer is tested.
    return bytes.fromhex(str(element))[::-1]


def _public_key(chain: Chain) -> G2Point:
    return G2Point.from_compressed_bytes(bytes.fromhex(chain.public_key))


def _mask(secret: bytes, tag: bytes, material: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(secret, hashlib.sha256(tag + material).digest()[:KEY_BYTES], strict=True))


def _scalar(sigma: bytes, key: bytes) -> Scalar:
    seed = hashlib.sha256(b"IBE-H3" + sigma + key).digest()
    digests = (hashlib.sha256(attempt.to_bytes(2, "little") + seed).digest() for attempt in count(1))
    candidates = (int.from_bytes(bytes([digest[0] >> 1]) + digest[1:], "big") for digest in digests)
    return Scalar(next(value for value in candidates if value < _ORDER))
