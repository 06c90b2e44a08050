"""Time-stamp authorities, drand relays and outcome sources."""

import time
from collections.abc import Iterator, Sequence

import httpx
import msgspec

from forecast_gym.proof.ibe import is_beacon
from forecast_gym.proof.tokens import check_token, request_for
from forecast_gym.proof.trust import Chain, Trust
from forecast_gym.records.canonical import MAX_FILE_BYTES
from forecast_gym.records.refusals import Refused, refused
from forecast_gym.records.rows import Beacon

_SECONDS = 20
_SMALL = 2**16


class Unavailable(Exception):  # noqa: N818 - reads as the state
    """A service gave no usable answer. The next sweep asks again."""


def download(url: str, *, limit: int = MAX_FILE_BYTES, body: bytes | None = None, content_type: str = "") -> bytes:
    headers = {"User-Agent": "forecast-gym"} | ({"Content-Type": content_type} if content_type else {})
    try:
        with httpx.stream(
            "GET" if body is None else "POST",
            url,
            content=body,
            headers=headers,
            timeout=_SECONDS,
            follow_redirects=True,
        ) as response:
            if response.status_code != httpx.codes.OK:
                raise Unavailable(f"{url} answered {response.status_code}")
            return b"".join(_bounded(response, url, limit))
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise Unavailable(f"{url} could not be read ({error or type(error).__name__})") from error


def _bounded(response: httpx.Response, url: str, limit: int) -> Iterator[bytes]:
    deadline, size = time.monotonic() + 3 * _SECONDS, 0
    for chunk in response.iter_bytes():
        size += len(chunk)
        if size > limit or time.monotonic() > deadline:
            raise Unavailable(f"{url} sent more than {limit:,} bytes, or took more than {3 * _SECONDS} s")
        yield chunk


def time_stamp(message: bytes, authorities: Sequence[str], trust: Trust) -> bytes:
    """A token that has been verified, from the first authority that gives one."""
    failures = []
    for url in authorities:
        try:
            token = download(url, limit=_SMALL, body=request_for(message), content_type="application/timestamp-query")
            check_token(token, message, trust)
        except Unavailable as error:
            failures.append(str(error))
        except Refused:
            failures.append(f"{url} gave no token that a trusted root vouches for")
        else:
            return token
    raise refused(
        "no-witness",
        f"Nothing landed, because there is no time stamp: {'; '.join(failures)}.",
        "The next sweep tries again. An authority other than Sigstore's needs its root passed with --trust.",
    )


def fetch_beacon(chain: Chain, number: int, relays: Sequence[str]) -> Beacon:
    """A beacon that has been verified, from the first relay that gives one."""
    failures = []
    for relay in relays:
        try:
            answer = download(f"{relay.rstrip('/')}/{chain.hash}/public/{number}", limit=_SMALL)
            signature = bytes.fromhex(msgspec.json.decode(answer, type=_Answer).signature)
            if is_beacon(chain, number, signature):
                return Beacon(round=number, signature=signature.hex())
            failures.append(f"{relay} gave a signature that is not the chain's")
        except Unavailable as error:
            failures.append(str(error))
        except (msgspec.DecodeError, ValueError):
            failures.append(f"{relay} gave no beacon")
    raise Unavailable("; ".join(failures) or "gym.yaml names no drand relay")


class _Answer(msgspec.Struct):
    signature: str
