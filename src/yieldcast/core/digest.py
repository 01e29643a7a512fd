"""Short keys for content, so that derived data is found again only while it is still right."""

import functools
import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash


def digest(*parts: object) -> str:
    """A key for `parts`: bytes, arrays, tables, or anything whose `repr` says all of it."""
    hasher = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, pd.DataFrame):
            hasher.update(repr(list(part.columns)).encode())
            part = pd.util.hash_pandas_object(part).to_numpy()
        if isinstance(part, np.ndarray):
            hasher.update(repr(part.shape).encode())
            hasher.update(np.ascontiguousarray(part).view(np.uint8).data)
        else:
            hasher.update(part if isinstance(part, bytes) else repr(part).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@functools.cache
def code_digest() -> str:
    """A key for the installed program. Caches carry it, so an upgrade rebuilds them."""
    package = Path(__file__).parents[1]
    sources = sorted(p for p in package.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    return digest(*(path.read_bytes() for path in sources))
