"""Writing files so that none is ever half there, under names that are safe everywhere."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME_BYTES = 120


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a hidden path to write, which becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(data)


def safe_name(text: str) -> str:
    """A user's text as one file name: it cannot leave its folder or upset any system."""
    name = re.sub(r"[^\w \-.()+,]", "_", text).strip(" .") or "_"
    name = name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    return f"_{name}" if _RESERVED_ON_WINDOWS.fullmatch(name) else name
