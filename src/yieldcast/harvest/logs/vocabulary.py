"""What a column's name means. The names, languages and units are in vocabulary.csv."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

from yieldcast.core.errors import InputError
from yieldcast.core.names import fold
from yieldcast.core.table import Table
from yieldcast.core.tables import parse_table

_DIMENSIONS = {
    "yield": "yield",
    "flow": "flow",
    "distance": "length",
    "swath": "length",
    "speed": "speed",
    "interval": "time",
}
_BRACKETS = re.compile(r"[(\[][^)\]]*[)\]]\s*$")


@dataclass(frozen=True)
class Column:
    """A column of a file, and what its name says."""

    name: str
    role: str
    tags: frozenset[str] = frozenset()
    """Of a yield: dry, wet, matter, mass, volume. "foreign" marks a unit that is not known, and
    "loose" a name that only mentions yield."""
    unit: str | None = None
    rank: int = 0
    """Of two columns with one role, the lower is preferred."""


class Vocabulary:
    def __init__(self, *tables: Table) -> None:
        """Where `tables` disagree, the first wins."""
        self._names: dict[str, Column] = {}
        self._words: dict[str, frozenset[str]] = {}
        self._units: dict[str, dict[str, str]] = defaultdict(dict)
        self.factors: dict[str, dict[str, float]] = defaultdict(dict)
        """By dimension, each unit in t/ha, kg/s, m, m/s or s. The usual yield units are absent."""
        self._meanings: dict[str, Column | None] = {}
        for table in tables:
            self._learn(table)

    @property
    def roles(self) -> set[str]:
        return {column.role for column in self._names.values()}

    def unit(self, role: str, spelling: str) -> str | None:
        """The usual spelling of a unit of `role`, or None."""
        return self._units[_DIMENSIONS.get(role, "")].get(_compact(spelling))

    def columns(self, names: Iterable[str], units: Mapping[str, str]) -> dict[str, list[Column]]:
        """The columns of each role, best first. `units` are those that a sidecar gives."""
        found = defaultdict(list)
        for name in names:
            if column := self.column(name):
                if stated := units.get(name.casefold()):
                    unit = self.unit(column.role, stated)
                    column = replace(column, unit=unit) if unit else _tagged(column, "foreign")
                found[column.role].append(column)
        return {
            role: sorted(columns, key=lambda column: ("foreign" in column.tags, column.rank))
            for role, columns in found.items()
        }

    def column(self, name: str) -> Column | None:
        if name not in self._meanings:
            self._meanings[name] = self._meaning(name)
        return self._meanings[name]

    def _meaning(self, name: str) -> Column | None:
        plain = re.sub(r" #\d+$", "", name)  # The second of two columns that share a name.
        column = self._named(plain) or self._qualified(plain)
        if column is None and (bare := _BRACKETS.sub("", plain)) != plain:
            column = self._named(bare) or self._qualified(bare)
            if column and column.role in _DIMENSIONS and column.unit is None:
                column = _tagged(column, "foreign")
        column = column or self._mentioning_yield(plain)
        return replace(column, name=name) if column else None

    def unit_within(self, role: str, name: str) -> str | None:
        """The unit that `name` ends with."""
        words = _words(name)
        endings = (self.unit(role, "".join(words[at:])) for at in range(len(words)))
        return next(filter(None, endings), None)

    def _named(self, name: str) -> Column | None:
        """A known name, alone or followed by a unit."""
        letters = _compact(name)
        for cut in range(len(letters), 0, -1):
            column = self._names.get(letters[:cut])
            if column and cut == len(letters):
                return column
            if column and (unit := self.unit(column.role, letters[cut:])):
                return replace(column, unit=unit)
        return None

    def _qualified(self, name: str) -> Column | None:
        """A name of yield, or its bare unit, among words such as "dry" and "mass", or a year."""
        words = [word for word in _words(name) if not re.fullmatch(r"(19|20)?\d\d", word)]
        rest = "".join(word for word in words if word not in self._words)
        unit = self.unit("yield", rest)
        column = Column(name, "yield", unit=unit) if unit else self._named(rest)
        if column is None or column.role != "yield":
            return None
        return _tagged(column, *(tag for word in words for tag in self._words.get(word, ())))

    def _mentioning_yield(self, name: str) -> Column | None:
        words, unit = _words(name), self.unit_within("yield", name)
        if not any(word in self._names and self._names[word].role == "yield" for word in words):
            return None
        tags = {tag for word in words for tag in self._words.get(word, ())}
        return Column(name, "yield", frozenset({*tags, "loose"}), unit)

    def _learn(self, table: Table) -> None:
        meanings, spellings = (table.text(table.require(c)) for c in ("meaning", "spellings"))
        units = table.text(c).fillna("") if (c := table.find("unit")) else [""] * len(table)
        factors = table.numbers(c).fillna(0) if (c := table.find("factor")) else [0] * len(table)
        rows = zip(meanings.fillna("?"), units, factors, spellings.fillna(""), strict=True)
        for meaning, unit, factor, spelt in rows:
            role, *tags = meaning.lower().split()
            for spelling in filter(None, map(_compact, spelt.split("|"))):
                if tags == ["unit"]:
                    self._units[role].setdefault(spelling, unit)
                elif role == "word":
                    self._words.setdefault(spelling, frozenset(tags))
                else:
                    column = Column("", role, frozenset(tags), unit or None, len(self._names))
                    self._names.setdefault(spelling, column)
            if factor:
                self.factors[role].setdefault(unit, factor)

    def check(self, table: Table, known: "Vocabulary") -> None:
        """Refuse a user's table with a meaning or unit that nothing would use."""
        for row, meaning in enumerate(table.text(table.require("meaning")).fillna("?")):
            if meaning.lower().split()[0] not in {*known.roles, *_DIMENSIONS.values(), "word"}:
                roles = ", ".join(sorted(known.roles))
                raise InputError(f"{table.where(row)}: {meaning!r} is not one of {roles}.")
        used = {(_DIMENSIONS.get(c.role, ""), c.unit) for c in self._names.values() if c.unit}
        used |= {(kind, unit) for kind, units in self._units.items() for unit in units.values()}
        for kind, unit in used:
            if unit not in self.factors[kind] and unit not in known._units[kind].values():
                raise InputError(f"{table.name}: the unit {unit!r} needs a row with its `factor`.")


def load_vocabulary(extension: Path | None = None) -> Vocabulary:
    """The built-in table, after the rows of a user's own."""
    if extension is None:
        return _built_in()[1]
    if not extension.is_file():
        raise InputError(f"{extension}: no such file. Check `vocabulary`.")
    return _extended(extension.read_bytes(), extension.name)


@functools.lru_cache(maxsize=8)
def _extended(content: bytes, name: str) -> Vocabulary:
    table = parse_table(content, name)
    vocabulary = Vocabulary(table, _built_in()[0])
    vocabulary.check(table, _built_in()[1])
    return vocabulary


@functools.cache
def _built_in() -> tuple[Table, Vocabulary]:
    file = resources.files(__package__).joinpath("vocabulary.csv")
    table = parse_table(file.read_bytes(), file.name)
    return table, Vocabulary(table)


def _tagged(column: Column, *tags: str) -> Column:
    return replace(column, tags=column.tags | set(tags))


def _compact(text: str) -> str:
    return fold(text).replace("_", "")


def _words(name: str) -> list[str]:
    return fold(re.sub(r"(?<=[a-z]{2})(?=[A-Z]|\d\d)", " ", name)).split("_")
