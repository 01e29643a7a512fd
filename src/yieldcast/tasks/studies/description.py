"""Describing a study's samples, in words and in numbers."""

import pandas as pd

from yieldcast.tasks.studies.samples import Samples


def counted(samples: Samples) -> str:
    """Such as "2,500 pixels (20 m) of wheat from 14 fields in 2018"."""
    rows = samples.rows
    crops = " and ".join(crop for crop in rows["crop"].unique() if crop)
    fields = len(rows.loc[rows["field"] != "", ["farm", "field"]].drop_duplicates())
    first, last = rows["season"].min(), rows["season"].max()
    return (
        f"{len(rows):,} {samples.noun}"
        + (f" of {crops}" if crops else "")
        + (f" from {fields:,} field{'s' * (fields > 1)}" if fields else "")
        + (f" in {first}" if first else "")
        + (f" to {last}" if last > first else "")
    )


def statistics(table: pd.DataFrame, called: str | list[str] = "variable") -> pd.DataFrame:
    """A row for each column. `cv` is the coefficient of variation, in per cent."""
    found = table.astype(float).agg(["count", "mean", "median", "std", "min", "max"]).T
    found = found.rename(columns={"std": "sd"}).astype({"count": int})
    found.insert(4, "cv", 100 * found["sd"] / found["mean"].abs().where(found["mean"] != 0))
    return found.reset_index(names=called)
