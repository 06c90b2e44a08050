"""A time-stamp authority and a drand chain made up on the spot. Their signatures are real."""

import hashlib
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID
from py_arkworks_bls12381 import G2Point, Scalar

from forecast_gym.proof.ibe import round_point
from forecast_gym.proof.trust import QUICKNET, Chain
from forecast_gym.records.canonical import sha256
from forecast_gym.records.rows import Beacon
from forecast_gym.records.times import Time, instant

_SEQUENCE, _SET, _OCTETS, _CONTEXT = 0x30, 0x31, 0x04, 0xA0
# Object identifiers, in DER (RFC 3161, 5035, 5652 and 5754).
_SIGNED_DATA, _TST_INFO, _CONTENT_TYPE, _DIGEST, _SIGNER, _SHA256, _ECDSA, _POLICY = map(
    bytes.fromhex,
    (
        "06092a864886f70d010702",
        "060b2a864886f70d0109100104",
        "06092a864886f70d010903",
        "06092a864886f70d010904",
        "060b2a864886f70d010910022f",
        "0609608648016503040201",
        "06082a8648ce3d040302",
        "06032a0304",
    ),
)


def _der(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    size = len(body).to_bytes((len(body).bit_length() + 7) // 8 or 1, "big")
    return bytes([tag]) + (size if len(body) < 128 else bytes([128 + len(size)]) + size) + body


def _sequence(*parts: bytes) -> bytes:
    return _der(_SEQUENCE, *parts)


def _small(number: int) -> bytes:
    return _der(0x02, bytes([number]))


class Authority:
    def __init__(self, name: str = "Made-up authority") -> None:
        root_key, self._key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        self._issuer, signer = (x509.Name.from_rfc4514_string(f"CN={name} {role}") for role in ("root", "signer"))
        builder = x509.CertificateBuilder(
            issuer_name=self._issuer,
            not_valid_before=datetime(2000, 1, 1, tzinfo=UTC),
            not_valid_after=datetime(2100, 1, 1, tzinfo=UTC),
        )
        root = builder.serial_number(1).subject_name(self._issuer).public_key(root_key.public_key())
        leaf = builder.serial_number(2).subject_name(signer).public_key(self._key.public_key())
        purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.TIME_STAMPING])
        self.root = (
            root.add_extension(x509.BasicConstraints(True, None), True)
            .sign(root_key, SHA256())
            .public_bytes(Encoding.PEM)
        )
        self._leaf = leaf.add_extension(purpose, True).sign(root_key, SHA256()).public_bytes(Encoding.DER)

    def stamp(self, message: bytes, time: Time) -> bytes:
        def digest(data: bytes) -> bytes:
            return _der(_OCTETS, hashlib.sha256(data).digest())

        imprint, when = (
            _sequence(_sequence(_SHA256), digest(message)),
            _der(0x18, f"{instant(time):%Y%m%d%H%M%SZ}".encode()),
        )
        info = _sequence(_small(1), _POLICY, imprint, _small(1), when)
        signed = {
            _CONTENT_TYPE: _TST_INFO,
            _DIGEST: digest(info),
            _SIGNER: _sequence(_sequence(_sequence(digest(self._leaf)))),
        }
        attributes = sorted(_sequence(name, _der(_SET, value)) for name, value in signed.items())
        signature = _der(_OCTETS, self._key.sign(_der(_SET, *attributes), ec.ECDSA(SHA256())))
        who = _sequence(self._issuer.public_bytes(), _small(2))
        signer = _sequence(
            _small(1), who, _sequence(_SHA256), _der(_CONTEXT, *attributes), _sequence(_ECDSA), signature
        )
        content = _sequence(_TST_INFO, _der(_CONTEXT, _der(_OCTETS, info)))
        data = _sequence(
            _small(3), _der(_SET, _sequence(_SHA256)), content, _der(_CONTEXT, self._leaf), _der(_SET, signer)
        )
        return _sequence(_sequence(_small(0)), _sequence(_SIGNED_DATA, _der(_CONTEXT, data)))


class League:
    """Signs any round at once, which a real chain never would."""

    def __init__(self, secret: int) -> None:
        self._secret = Scalar(secret)
        key = (G2Point() * self._secret).to_compressed_bytes()
        self.chain = Chain(sha256(key), key.hex(), QUICKNET.genesis_time, QUICKNET.period)

    def beacon(self, number: int) -> Beacon:
        return Beacon(round=number, signature=(round_point(number) * self._secret).to_compressed_bytes().hex())
