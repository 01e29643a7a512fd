"""A ready-made table's rows, sorted into who they are, what is known of them, and the target."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from yieldcast.core.cells.seasons import read_seasons
from yieldcast.core.crops import crop_named
from yieldcast.core.dates import FIRST_YEAR, LAST_YEAR
from yieldcast.core.errors import InputError
from yieldcast.core.names import fold
from yieldcast.core.seasons import Calendar
from yieldcast.core.table import Table
from yieldcast.features.columns import feature_name, numeric_columns
from yieldcast.tasks.tabular.giveaways import giveaways

_MOSTLY = 0.9
_EARTH_ENGINES_OWN = {".geo", "system:index"}


class Roles(NamedTuple):
    """Which column is which. All the others are features."""

    target: str
    field: str | None = None
    season: str | None = None
    farm: str | None = None
    crop: str | None = None

    @classmethod
    def find(
        cls, table: Table, target: str | None, field: str | None, season: str | None
    ) -> "Roles":
        """A column's plain name settles its role, since ignoring a field or season would leak."""
        if target is None:
            raise InputError(
                f"{table.name}: say which column to forecast with --target. "
                f"It has: {', '.join(table.columns)}."
            )
        found = [table.require(target)]
        for given, names in (
            (field, ("field", "field_id", "field_name")),
            (season, ("season", "year", "harvest_year")),
            (None, ("farm",)),
            (None, ("crop",)),
        ):
            column = table.require(given) if given else table.find(*names)
            if given and column in found:
                raise InputError(f"{table.name}: the column {column!r} cannot have two roles.")
            found.append("" if column is None or column in found else column)
        return cls(found[0], *(column or None for column in found[1:]))


@dataclass(frozen=True, eq=False)
class Rows:
    """Both tables have a row for each of the input's."""

    who: pd.DataFrame
    """As `Examples.units`."""
    features: pd.DataFrame


def read_rows(
    table: Table, roles: Roles, as_of: dt.date | None, learned: Sequence[str] | None = None
) -> Rows:
    """With `as_of`, a yield whose season has not ended by then is unknown, and so is forecast."""
    who = _who(table, roles)
    given = who["observed"]
    if as_of:
        who["observed"] = given.where(season_ends(who, table.name) <= as_of)
    known = who["observed"].notna().to_numpy()
    taken = {table.find(name) for name in roles if name} | _EARTH_ENGINES_OWN
    columns = {column: _typed(table, column) for column in table.columns if column not in taken}
    if roles.crop:
        crops = table.text(table.require(roles.crop))
        if _tells_more(crops.iloc[known], learned, roles.crop):
            columns[roles.crop] = crops.array
    cells = pd.DataFrame(
        {feature_name(name): values for name, values in columns.items()}, who.index
    )
    if learned is None:
        cells = cells.drop(columns=giveaways(cells, given, table.name))
    elif missing := {name.partition(" = ")[0] for name in learned} - set(cells):
        raise InputError(
            f"{table.name} lacks what the model learned from: {', '.join(sorted(missing))}. Name "
            "its columns as in training, without the year, or train again without --model."
        )
    return Rows(who, numeric_columns(cells, known, learned))


def _who(table: Table, roles: Roles) -> pd.DataFrame:
    who = pd.DataFrame(index=pd.RangeIndex(len(table)))
    for role in ("farm", "field", "crop"):
        column = getattr(roles, role)
        who[role] = table.text(table.require(column)).fillna("").array if column else ""
    who["crop"] = who["crop"].map({crop: crop_named(crop).name for crop in who["crop"].unique()})
    who["season"] = (
        _season_numbers(table, table.require(roles.season)).array if roles.season else np.nan
    )
    target = table.find(roles.target)
    who["observed"] = table.numbers(target).array if target else np.nan
    if np.isinf(who["observed"]).any():
        raise InputError(
            f"{table.where(np.isinf(who['observed']).argmax())}: {target} is infinite."
        )
    if roles.season and who["season"].isna().any():
        raise InputError(f"{table.where(who['season'].isna().argmax())} has no {roles.season}.")
    return who.assign(**dict.fromkeys(["area_ha", "expected", "lon", "lat"], np.nan))


def season_ends(who: pd.DataFrame, name: str) -> NDArray:
    if not who["season"].between(FIRST_YEAR, LAST_YEAR).all():
        raise InputError(f"--as-of needs a column of harvest years in {name}. Give --season.")
    which, pairs = pd.MultiIndex.from_frame(who[["crop", "season"]]).factorize()
    return np.array([Calendar().window(crop, int(season), 0).end for crop, season in pairs])[which]


def _season_numbers(table: Table, column: str) -> pd.Series:
    """Any numbers will do to put seasons in order. Text must name harvest years."""
    cells = table.typed(column)
    return cells if pd.api.types.is_numeric_dtype(cells) else read_seasons(table, column)


def _tells_more(crops: pd.Series, learned: Sequence[str] | None, column: str) -> bool:
    """Whether the crop column parts one crop further, as "wheat, irrigated" does."""
    if learned is not None:
        return any(name.startswith(f"{column} = ") for name in learned)
    spellings = {fold(crop) for crop in crops.dropna().unique()}
    return len(spellings) > len({crop_named(crop) for crop in spellings})


def _typed(table: Table, column: str) -> pd.api.extensions.ExtensionArray:
    """A column of numbers with a stray word in it is an error, not a set of categories."""
    cells = table.typed(column)
    if pd.api.types.is_numeric_dtype(cells):
        return cells.array
    numbers = table.numbers(column, strict=False)
    measures = numbers.count() > _MOSTLY * cells.count() and (numbers.dropna() % 1 != 0).any()
    return table.numbers(column).array if measures else cells.array
