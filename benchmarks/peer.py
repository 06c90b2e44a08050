"""The script that a hub would write: polars and scoringrules, in floats, with no validation and no error bars.

Prints each model's count, mean WIS and relative skill on FluSight's weekly admissions, as JSON.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import scoringrules

TASK = ["reference_date", "horizon", "target_end_date", "location"]


def quantiles(file: Path) -> pl.DataFrame:
    frame = pl.read_csv(file, infer_schema=False) if file.suffix == ".csv" else pl.read_parquet(file).cast(pl.String)
    return frame.filter(target="wk inc flu hosp", output_type="quantile").select(
        *TASK,
        model=pl.lit(file.parent.name),
        level=pl.col("output_type_id").cast(pl.Float64).round(6),
        value=pl.col("value").str.strip_chars().cast(pl.Float64),
    )


def relative_skill(scored: pl.DataFrame) -> dict[str, float]:
    wide = scored.pivot("model", index=TASK, values="wis").drop(TASK)
    scores = wide.to_numpy().T
    present = (~np.isnan(scores)).astype(float)
    shared = np.nan_to_num(scores) @ present.T
    with np.errstate(invalid="ignore"):
        return dict(zip(wide.columns, np.exp(np.nanmean(np.log(shared / shared.T), axis=1)), strict=True))


def main(hub: str, outcomes: str) -> None:
    truth = pl.read_csv(outcomes, infer_schema=False).select(
        "location", target_end_date="date", observed=pl.col("value").cast(pl.Float64, strict=False)
    )
    rows = pl.concat(quantiles(file) for file in sorted(Path(hub).glob("model-output/*/*")))
    levels = rows["level"].unique().sort().to_numpy()
    forecasts = (
        rows.group_by("model", *TASK)
        .agg(pl.col("value").sort_by("level"))
        .join(truth.drop_nulls(), on=["location", "target_end_date"])
    )
    values = forecasts["value"].list.to_array(len(levels)).to_numpy()
    scored = forecasts.with_columns(wis=scoringrules.crps_quantile(forecasts["observed"].to_numpy(), values, levels))
    skill = relative_skill(scored)
    board = scored.group_by("model").agg(n=pl.len(), wis=pl.col("wis").mean())
    print(json.dumps({model: {"n": n, "wis": wis, "skill": skill[model]} for model, n, wis in board.iter_rows()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
