"""Labels laid on their boundaries, and labels and declarations cut at the as-of date."""

import dataclasses
import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.journal import notify
from yieldcast.core.seasons import Calendar
from yieldcast.harvest.labels import loose_name, read_declarations, read_labels

Name = tuple[str, str]
"""A field's farm and name."""


def label_fields(
    path: Path | None,
    boundaries: Sequence[Field],
    calendar: Calendar,
    as_of: dt.date,
    lat: float,
    id_column: str | None = None,
) -> dict[Field, str | None]:
    """The fields with the farms and crops that labels give by `as_of`, each with its label's fold.

    A label with a season adds a copy of its field for that season. A boundary with no season stays
    beside such copies, for the seasons that have none.
    """
    if not (path and boundaries):
        return dict.fromkeys(boundaries)
    versions: dict[Name, list[Field]] = defaultdict(list)
    for field in boundaries:
        versions[field.farm, field.name].append(field)
    labels = read_labels(path, id_column)
    rows = _place(labels[_begun(labels, calendar, as_of, lat)], list(versions), path.name)
    labelled = (_apply(same, rows.get(name, []), path.name) for name, same in versions.items())
    return dict(pair for pairs in labelled for pair in pairs)


def load_declarations(
    path: Path | None, calendar: Calendar, as_of: dt.date, lat: float
) -> pd.DataFrame:
    """`farm, season, crop, area_ha`. A declaration counts whole, once all its crops have begun."""
    if not path:
        kinds = {"farm": "str", "season": "int64", "crop": "str", "area_ha": "float64"}
        return pd.DataFrame(columns=list(kinds)).astype(kinds)
    rows = read_declarations(path)
    begun = _begun(rows, calendar, as_of, lat).groupby([rows["farm"], rows["season"]])
    return rows[begun.transform("all")]


def _begun(rows: pd.DataFrame, calendar: Calendar, as_of: dt.date, lat: float) -> pd.Series:
    pairs = list(zip(rows["crop"].fillna(""), rows["season"].fillna(0), strict=True))
    begun = {
        (crop, season): not season or calendar.window(crop, season, lat).start <= as_of
        for crop, season in set(pairs)
    }
    under_way = {season for (crop, season), known in begun.items() if crop and known}
    for crop, season in sorted(begun):
        if crop and season in under_way and not begun[crop, season]:
            notify(
                crop, f"its {season} season has not begun, so its fields may be taken for others."
            )
    return pd.Series([begun[pair] for pair in pairs], rows.index, bool)


def _place(labels: pd.DataFrame, names: list[Name], file: str) -> dict[Name, list[dict]]:
    """Each field's rows. A name in another case or punctuation matches if no exact one does."""
    exact, loose = defaultdict(list), defaultdict(list)
    for name in names:
        exact[name[1]].append(name)
        loose[loose_name(name[1])].append(name)
    placed: dict[Name, list[dict]] = defaultdict(list)
    strays: list[dict] = []
    for row in labels.astype(object).where(labels.notna(), None).to_dict("records"):
        found = _on_farm(exact.get(row["field"], []), row["farm"]) or _on_farm(
            loose.get(loose_name(row["field"]), []), row["farm"]
        )
        if len(found) > 1:
            raise InputError(
                f"{file}: {len(found)} fields are called {row['field']!r}. Add a `farm` column, "
                "or give each field a name of its own."
            )
        (placed[found[0]] if found else strays).append(row)
    if strays and not placed:
        raise InputError(
            f"{file} names no field of the project. It has {strays[0]['field']!r}, and the "
            f"boundaries have {names[0][1] if names else 'none'!r}. Check `id` under [fields]."
        )
    if strays:
        notify(file, f"{len(strays)} rows name no boundary, such as {strays[0]['field']!r}.")
    return placed


def _on_farm(names: list[Name], farm: str) -> list[Name]:
    same = [name for name in names if name[0] == farm]
    alike = [
        name for name in names if not (farm and name[0]) or loose_name(name[0]) == loose_name(farm)
    ]
    return same if same and farm else alike


def _apply(versions: list[Field], rows: list[dict], file: str) -> list[tuple[Field, str | None]]:
    """One field's boundaries with its labels on them, each with its fold."""
    by_season = defaultdict(list)
    for row in rows:
        by_season[row["season"]].append(row)
    latest = by_season[max(by_season, key=lambda season: season or 0)] if rows else []
    farms = {row["farm"] for row in latest if row["farm"]}
    if len(farms) > 1 and not versions[0].farm:
        raise InputError(
            f"{file} puts the field {versions[0].name!r} on {len(farms)} farms. If they are "
            "different fields, add a `farm` column to the boundaries too."
        )
    farm = versions[0].farm or next(iter(farms), "")
    waiting = {f.season for f in versions if f.season and not f.crop} - set(by_season)
    if len(waiting) > 1 and any(row["crop"] for row in by_season.get(None, [])):
        raise InputError(
            f"{file} does not say which season's crop it gives for {versions[0].name!r}, whose "
            "boundaries have several. Add a `season` column."
        )
    result = []
    for season in dict.fromkeys([*(field.season for field in versions), *by_season]):
        own = [field for field in versions if field.season == season]
        bases = own or [field for field in versions if field.season is None and season]
        # A label with no season yields to a crop that a boundary gives for its own season.
        general = [] if season and any(f.crop for f in bases) else by_season.get(None, [])
        said = by_season.get(season) or general
        fold_name = next((row["fold"] for row in said if row["fold"]), None)
        for base, crop in _pair(bases, said, season, file):
            result.append((_changed(base, farm=farm, season=season, crop=crop), fold_name))
    return result


def _pair(
    bases: list[Field], rows: list[dict], season: int | None, file: str
) -> list[tuple[Field, str | None]]:
    crops = {loose_name(row["crop"]): row["crop"] for row in rows if row["crop"]}
    if not (crops and bases):
        return [(base, base.crop) for base in bases]
    if len(crops) > 1 and rows[0]["season"] is None:
        raise InputError(
            f"{file} gives the field {bases[0].name!r} the crops {' and '.join(crops.values())}. "
            "Add a `season` column, or keep one."
        )
    stated = {loose_name(base.crop): base for base in bases if base.crop}
    if stated and bases[0].season == season and not stated.keys() & crops.keys():
        notify(bases[0].label, f"its crop in {file} replaces its boundary's {bases[0].crop!r}.")
    return [(stated.get(key, bases[0]), crop) for key, crop in crops.items()]


def _changed(field: Field, **facts: object) -> Field:
    if facts["season"] != field.season:
        facts["sown"] = None  # A sowing date belongs to one season.
    if all(getattr(field, name) == value for name, value in facts.items()):
        return field
    return dataclasses.replace(field, **facts)  # type: ignore[arg-type]
