"""What the reports of the two pixel studies say alike, in words and in numbers."""

import pandas as pd

from yieldcast.tasks.studies.samples import Samples
from yieldcast.tasks.studies.validation import CROP_MEAN, FIELD_MEAN
from yieldcast.views.pages import counted

BASELINE_WORDS = (
    f"Two baselines use no imagery. The {CROP_MEAN} is that of the training rows. The {FIELD_MEAN} "
    "is that of the same field's training rows where it has any, so it shows how much a split "
    "gives away."
)


def in_words(samples: Samples) -> str:
    """Such as "2,500 pixels (20 m) of wheat from 14 fields in 2018"."""
    rows = samples.rows
    crops = " and ".join(crop for crop in rows["crop"].unique() if crop)
    fields = len(rows.loc[rows["field"] != "", ["farm", "field"]].drop_duplicates())
    first, last = rows["season"].min(), rows["season"].max()
    return (
        f"{len(rows):,} {samples.noun}"
        + (f" of {crops}" if crops else "")
        + (f" from {counted(fields, 'field')}" if fields else "")
        + (f" in {first}" if first else "")
        + (f" to {last}" if last > first else "")
    )


def verdict(learner: str, split_r2: float, held_out: pd.Series, baseline: float, words: str) -> str:
    """A learner's R² on both splits, and whether the held-out one (`value, low, high`) is skill."""
    value, low, high = held_out[["value", "low", "high"]]
    against = f"the better baseline with no imagery, at {baseline:z.2f}"
    if not round(value, 2) > round(baseline, 2):
        judged = f"That shows no skill: it does not beat {against}."
    elif value <= 0:
        judged = f"That beats {against}, but shows no skill in telling held-out yields apart."
    elif not low > max(baseline, 0):
        judged = f"That beats {against}, but the interval allows for no skill at all."
    else:
        judged = f"That beats {against}."
    interval = f" (95% interval {low:z.2f} to {high:z.2f})" if pd.notna(low) else ""
    return (
        f"{learner} scores R² {split_r2:z.2f} on the published random split, and {value:z.2f}"
        f"{interval} with {words}. {judged}"
    )


def statistics(table: pd.DataFrame, called: str | list[str] = "variable") -> pd.DataFrame:
    """A row for each column. `cv` is the coefficient of variation, in per cent."""
    found = table.astype(float).agg(["count", "mean", "median", "std", "min", "max"]).T
    found = found.rename(columns={"std": "sd"}).astype({"count": int})
    found.insert(4, "cv", 100 * found["sd"] / found["mean"].abs().where(found["mean"] != 0))
    return found.reset_index(names=called)
