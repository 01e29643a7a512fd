"""Comparing names as people type them."""

import re
import unicodedata

_WITHOUT_DECOMPOSITION = str.maketrans({"ø": "o", "æ": "ae", "ł": "l", "đ": "d"})


def fold(text: object) -> str:
    """`text` without case, accents or punctuation: "Blé tendre" becomes "ble_tendre"."""
    letters = unicodedata.normalize("NFKD", str(text).casefold().translate(_WITHOUT_DECOMPOSITION))
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"[\W_]+", "_", bare).strip("_")


def natural(text: str) -> str:
    """A key that sorts "Farm 2" before "farm 10"."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), text.casefold())
