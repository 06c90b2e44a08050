"""The clock and the source of randomness. No flag or variable moves either."""

import secrets
from datetime import UTC, datetime

from forecast_gym.records.times import Time, time_of


def now() -> Time:
    return time_of(datetime.now(UTC))


def entropy(size: int) -> bytes:
    return secrets.token_bytes(size)
