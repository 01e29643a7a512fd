"""A trained model: a forecaster for each of a ladder of horizons, and its file."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
import xxhash

from yieldcast.core.digest import digest
from yieldcast.core.errors import InputError, StoreError
from yieldcast.core.packing import pack, unpack
from yieldcast.models.forecaster import Forecaster
from yieldcast.skill.metrics import METRICS

FORMAT = 1
_SCORES = ["forecast", "scale", "count", *METRICS, "coverage", "horizon"]
_SIGNATURE = b"yieldcast model, format "


@dataclass(eq=False)
class Model:
    """Forecasts at any point of the season, with the forecaster trained nearest to it."""

    rungs: dict[int, Forecaster]
    """By horizon. Empty where there was too little to learn from."""
    learner: str
    interval: float
    last_harvest: dt.date | None = None
    simulated: bool = False
    columns: dict[str, Any] | None = None
    """For a model of a table: which of its columns is the target, the field, and so on."""

    @property
    def features(self) -> list[str]:
        """What its level models learned from, at any horizon."""
        return sorted({name for rung in self.rungs.values() for name in rung.level.crops.features})

    def rung_for(self, horizon: int) -> int | None:
        """The nearest horizon, so that the latest scenes count. A tie goes to the earlier."""
        return min(self.rungs, key=lambda rung: (abs(rung - horizon), -rung), default=None)

    def rung_reached(self, horizon: int) -> int | None:
        """The last horizon that the season has passed, whose skill can be claimed by now."""
        return min((rung for rung in self.rungs if rung >= horizon), default=self.rung_for(horizon))

    def check_known_by(self, as_of: dt.date) -> None:
        if self.last_harvest and as_of < self.last_harvest:
            raise InputError(
                f"This model learned from a harvest of {self.last_harvest}, so it cannot forecast "
                f"as of {as_of}. Give a later --as-of, or train without --model."
            )

    def skill_curve(self, horizons: Iterable[int] | None = None) -> pd.DataFrame:
        """Held-out scores, from the start of the season to its end."""
        order = sorted(self.rungs if horizons is None else horizons, reverse=True)
        tables = [self.rungs[rung].skill.scores.assign(horizon=rung) for rung in order]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_SCORES)

    def to_bytes(self) -> bytes:
        """A line naming the format, a checksum, then the state as `core.packing` lays it out."""
        rungs = [[horizon, self.rungs[horizon].state()] for horizon in sorted(self.rungs)]
        body = pack({**vars(self), "rungs": rungs})
        return b"%s%d\n%s%s" % (_SIGNATURE, FORMAT, xxhash.xxh3_64_digest(body), body)

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"{path}: no such file.")
        state = _state(path.read_bytes(), path)
        rungs = {horizon: Forecaster.restore(rung) for horizon, rung in state.pop("rungs")}
        return cls(rungs, **state)

    def rung_key(self, rung: int | None) -> str:
        """Changes whenever the rung's maps would."""
        if rung is None:
            return ""
        state = self.rungs[rung].state()
        return digest(rung, pack([state["level"]["pattern"], state["blend"]]))


def _state(data: bytes, path: Path) -> dict[str, Any]:
    heading, _, rest = data.partition(b"\n")
    version = heading.removeprefix(_SIGNATURE)
    if not (heading.startswith(_SIGNATURE) and version.isdigit()):
        raise StoreError(f"{path} is not a yieldcast model. `run` writes one as model.yieldcast.")
    if int(version) > FORMAT:
        raise StoreError(
            f"{path} is a model of format {int(version)}, and this release reads up to format "
            f"{FORMAT}. Upgrade yieldcast."
        )
    if xxhash.xxh3_64_digest(rest[8:]) != rest[:8]:
        raise StoreError(f"{path} is damaged or cut short. Copy it again, or train it again.")
    return unpack(rest[8:])
