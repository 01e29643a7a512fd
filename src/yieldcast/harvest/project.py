"""A project's combine logs, placed in their fields, cleaned and averaged on the grid."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage

from yieldcast.core.digest import digest
from yieldcast.core.fields import Field, FieldSeason
from yieldcast.core.grid import LON_LAT, transformer
from yieldcast.core.journal import notify
from yieldcast.core.seasons import Calendar
from yieldcast.core.settings.harvest import HarvestSettings
from yieldcast.core.store import Store
from yieldcast.harvest.cleaner.methods import clean_field
from yieldcast.harvest.harvest import Harvest
from yieldcast.harvest.reading import log_files, read_log

_PAUSE_DAYS = 3
_UNFINISHED_SHARE = 0.3


def load_harvests(
    settings: HarvestSettings,
    fields: Sequence[Field],
    calendar: Calendar,
    store: Store,
    as_of: dt.date,
) -> list[Harvest]:
    """Every field-season with a log, from records dated up to `as_of` and no others."""
    placed: dict[tuple[Field, int, str], dict[str, pd.DataFrame]] = defaultdict(dict)
    for monitor in settings.monitors:
        for name, data in log_files(monitor.path):
            records = store.cache("logs").cached(
                digest(data, monitor), lambda n=name, d=data, m=monitor: read_log(n, d, m)
            )
            records = records[records["day"] <= pd.Timestamp(as_of)]
            homes = _place(records, fields, calendar)
            if len(records) and not homes:
                notify(name, "no record lies in a field of its season.")
            for home, part in homes.items():
                placed[home][name] = part
    return [
        _harvest(FieldSeason(f, s, c, calendar.window(c, s, f.position[1], f.sown)), logs, as_of)
        for (f, s, c), logs in placed.items()
    ]


def _place(
    records: pd.DataFrame, fields: Sequence[Field], calendar: Calendar
) -> dict[tuple[Field, int, str], pd.DataFrame]:
    homes = {}
    for field in fields:
        part = records[shapely.contains_xy(field.geometry, records["lon"], records["lat"])]
        if len(part):
            crop = field.crop or part["crop"].iloc[0]
            season = calendar.season_harvested(crop, part["day"].max().date(), field.position[1])
            if field.season in (None, season):
                homes[field, season, crop] = part
    return homes


def _harvest(of: FieldSeason, logs: dict[str, pd.DataFrame], as_of: dt.date) -> Harvest:
    records = pd.concat(logs.values(), ignore_index=True)
    grid, inside = of.field.grid, of.field.inside
    x, y = transformer(LON_LAT, grid.epsg).transform(*records[["lon", "lat"]].to_numpy().T)
    verdicts = clean_field(records, x, y, of.crop)
    records["yield_t_ha"], records["removed"] = verdicts.yields, verdicts.removed().astype("str")
    kept = (records["removed"] == "").to_numpy()
    yields = np.where(inside, grid.average(x[kept], y[kept], records["yield_t_ha"][kept]), np.nan)
    unlogged = inside & ~ndimage.binary_dilation(np.isfinite(grid.average(x, y, x)))
    known_on, share = records["day"].max().date(), unlogged.sum() / inside.sum()
    return Harvest(
        of=of,
        known_on=known_on,
        mean_t_ha=float(np.nanmean(yields)),
        unlogged_share=share,
        being_cut=share > _UNFINISHED_SHARE and (as_of - known_on).days < _PAUSE_DAYS,
        kept=int(kept.sum()),
        removed=records["removed"][~kept].value_counts().to_dict(),
        files=tuple(logs),
        key=digest(yields),
        load_map=lambda: yields,
        load_unlogged=lambda: unlogged,
        load_records=lambda: records,
    )
