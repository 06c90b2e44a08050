"""The files that users bring."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from forecast_gym.proof.trust import TRUST_VARIABLE, Chain, Trust
from forecast_gym.records.refusals import refused
from forecast_gym.records.tables import Table, read_table
from forecast_gym.rules.intake import oversize

MAX_INPUT_BYTES = 2**30


def read_input(file: Path, limit: int = MAX_INPUT_BYTES) -> bytes:
    try:
        if (size := file.stat().st_size) > limit:
            raise oversize(size, limit, str(file))
        return file.read_bytes()
    except OSError as error:
        raise refused("unreadable-file", f"{error.strerror}.", "Check the path.", str(file)) from error


def load_table(file: Path, expected: Collection[str] = ()) -> Table:
    if file.suffix.lower() == ".parquet":
        from forecast_gym.world.frames import read_frame, table_from  # noqa: PLC0415 - polars takes 0.3 s to import

        return table_from(read_frame(file), str(file))
    return read_table(read_input(file), str(file), expected)


def load_trust(files: Iterable[Path] = ()) -> Trust:
    """Authorities (PEM) and drand chains (JSON), from the command line and the environment."""
    authorities, chains = [], []
    for file in [*files, *map(Path, filter(None, os.environ.get(TRUST_VARIABLE, "").split(os.pathsep)))]:
        data = read_input(file, 2**20)
        try:
            if b"-----BEGIN CERTIFICATE-----" in data:
                from cryptography import x509  # noqa: PLC0415 - only needed with --trust

                x509.load_pem_x509_certificates(data)
                authorities.append(data)
            else:
                chains.append(msgspec.json.decode(data, type=Chain))
        except (ValueError, msgspec.DecodeError) as error:
            problem = "This is neither a PEM certificate nor a drand chain's info."
            raise refused(
                "unreadable-file", problem, "Give an authority's root, or the JSON of a chain's /info.", str(file)
            ) from error
    return Trust(tuple(authorities), tuple(chains))
