"""Comparing names as people type them."""

import re
import unicodedata

_WITHOUT_DECOMPOSITION = str.maketrans({"ø": "o", "æ": "ae", "ł": "l", "đ": "d"})


def fold(text: object) -> str:
    """`text` without case, accents or punctuation: "Blé tendre" becomes "ble_tendre"."""
    letters = unicodedata.normalize("NFKD", str(text).casefold().translate(_WITHOUT_DECOMPOSITION))
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"[\W_]+", "_", bare).strip("_")
