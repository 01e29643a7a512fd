"""The door to stored imagery. The as-of cut happens here, where imagery leaves the store."""

import datetime as dt
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import SERVICES, ImagerySettings
from yieldcast.core.store import Store
from yieldcast.imagery.fetching import SceneClips
from yieldcast.imagery.listing import IMAGERY_SUFFIXES
from yieldcast.imagery.series import Series

CATALOGUE_SUFFIXES = (".json", ".geojson")


class Stack(Protocol):
    """A field's imagery over some days: small to send to a worker, which opens it."""

    def open(self) -> Series: ...


class _Source(Protocol):
    def fetch(self, wanted: Sequence[tuple[Field, Window]]) -> None: ...

    def bands(self) -> tuple[str, ...]: ...

    def days(self, field: Field, window: Window) -> list[dt.date]: ...

    def key(self, field: Field, window: Window) -> str: ...

    def stack(self, field: Field, window: Window) -> Stack: ...


class Archive:
    """A project's imagery as it was known on `as_of`.

    Given all the project's `fields`, it tells of a table's rows that belong to none of them.
    """

    def __init__(
        self, settings: ImagerySettings, store: Store, as_of: dt.date, fields: Sequence[Field] = ()
    ) -> None:
        self._source, self._as_of = _open_source(settings, store, as_of, fields), as_of

    def fetch(self, wanted: Sequence[tuple[Field, Window]]) -> None:
        """Bring into the store whatever it lacks of these fields over these days."""
        cut = ((field, window.until(self._as_of)) for field, window in wanted)
        self._source.fetch([(field, window) for field, window in cut if window.start <= window.end])

    def bands(self) -> tuple[str, ...]:
        """The bands that any fetched scene has."""
        return self._source.bands()

    def days(self, field: Field, window: Window) -> list[dt.date]:
        """The fetched days on which a scene covers the field, clear or not."""
        return self._source.days(field, window.until(self._as_of))

    def key(self, field: Field, window: Window) -> str:
        """Changes whenever `stack` would, and is quick: it reads no pixels."""
        return self._source.key(field, window.until(self._as_of))

    def stack(self, field: Field, window: Window) -> Stack:
        return self._source.stack(field, window.until(self._as_of))


def is_service(source: str) -> bool:
    """Whether `source` is a catalogue to search, and not a path."""
    return source in SERVICES or source.startswith(("http://", "https://"))


def _open_source(
    settings: ImagerySettings, store: Store, as_of: dt.date, fields: Sequence[Field]
) -> _Source:
    """Each kind of source is imported only when used, since start-up time counts."""
    if is_service(settings.source):
        from yieldcast.imagery.catalogue import Catalogue

        catalogue = Catalogue(settings, store.kept("searches"), as_of)
        return SceneClips(catalogue.scenes, settings, store.kept("clips"))

    path = Path(settings.source)
    if not path.exists():
        raise InputError(
            f"{settings.source}: no such file or folder. `source` under [imagery] is a path, the "
            f"https address of a STAC API, or one of {', '.join(SERVICES)}."
        )
    if path.is_dir() or path.suffix.lower() in IMAGERY_SUFFIXES:
        from yieldcast.imagery.folder import folder_scenes

        scenes = folder_scenes(settings, store.cache("imagery-files"), as_of)
    elif path.suffix.lower() in CATALOGUE_SUFFIXES:
        from yieldcast.imagery.stac import file_scenes

        scenes = file_scenes(settings, as_of)
    else:
        from yieldcast.imagery.means import FieldMeans

        return FieldMeans(settings, as_of, fields)
    return SceneClips(lambda _: scenes, settings, store.kept("clips"))
