"""Faults that can be told before the scientific libraries load."""

from pathlib import Path


def check_project(source: Path) -> None:
    """Read the project file, if `source` is one, so that a typing error is answered at once."""
    from yieldcast.core.settings.project import is_project, read_project

    if is_project(source):
        read_project(source)
