"""Comparing names as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from yieldcast.core.errors import InputError

_NAMES_LISTED = 12
_WITHOUT_DECOMPOSITION = str.maketrans({"ø": "o", "æ": "ae", "ł": "l", "đ": "d"})


def fold(text: object) -> str:
    """`text` without case, accents or punctuation: "Blé tendre" becomes "ble_tendre"."""
    letters = unicodedata.normalize("NFKD", str(text).casefold().translate(_WITHOUT_DECOMPOSITION))
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"[\W_]+", "_", bare).strip("_")


def name_meant(typed: str, known: Iterable[str], what: str) -> str:
    """The name as typed, or else the only one that differs just in case, accents or punctuation."""
    names = sorted(set(known))
    alike = [typed] if typed in names else [name for name in names if fold(name) == fold(typed)]
    if len(alike) == 1:
        return alike[0]
    near = difflib.get_close_matches(typed, filter(None, names), _NAMES_LISTED, cutoff=0)
    hint = f"The nearest names are: {', '.join(near)}." if near else f"No {what} has a name."
    raise InputError(f"There is no {what} {typed!r}. {hint}")


def natural(text: str) -> str:
    """A key that sorts "Farm 2" before "farm 10"."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), text.casefold())
