"""The least that scoring a hub can cost: polars reading each of its files as text."""

import sys
from pathlib import Path

import polars as pl

rows = 0
for file in sorted(Path(sys.argv[1]).glob("model-output/*/*")):
    if file.suffix == ".csv":
        rows += len(pl.read_csv(file, infer_schema=False))
    elif file.suffix == ".parquet":
        rows += len(pl.read_parquet(file).cast(pl.String))
print(rows)
