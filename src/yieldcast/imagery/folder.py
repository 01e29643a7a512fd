"""A folder of imagery, or one file of it, as scenes."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from yieldcast.core.digest import digest
from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.grid import LON_LAT, Grid, reproject, utm_epsg
from yieldcast.core.journal import notify
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.shelf import Shelf
from yieldcast.core.workers import each
from yieldcast.imagery import reflectance
from yieldcast.imagery.contents import Band, Contents, Part, Problem
from yieldcast.imagery.listing import entries_under
from yieldcast.imagery.scene import Layer, Location, Scene, footprint_of
from yieldcast.imagery.series import ALL_BANDS


def folder_scenes(settings: ImagerySettings, memory: Shelf, as_of: dt.date) -> list[Scene]:
    """The scenes up to `as_of`. Files that cannot be used get a notice, unless none can."""
    root = Path(settings.source)
    families: dict[tuple[str, dt.date], list[tuple[str, Part]]] = defaultdict(list)
    problems = []
    for contents in _contents(root, settings, memory):
        problems += [problem for problem in contents.problems if (problem.day or as_of) <= as_of]
        for part in contents.parts:
            if part.day <= as_of:
                # One zip may hold many scenes, which only their names tell apart.
                key = contents.key + (part.name if len(contents.parts) > 1 else "")
                families[part.family, part.day].append((key, part))

    scenes, unstated = [], []
    for members in families.values():
        scene, bands = _scene(members, settings)
        if not scene.bands:
            message = "it is a mask, and no file beside it has bands under the same name."
            problems.append(Problem(scene.name, message, scene.day))
            continue
        scenes.append(scene)
        if any(band.encoding is None and band.name in ALL_BANDS for band in bands):
            unstated.append((scene.day, scene))
    _report(root, problems, any_usable=bool(scenes))
    if not scenes:
        notify(root.name, f"holds no GeoTIFF, SAFE or NetCDF scene dated {as_of} or earlier.")
    if settings.offset is None:
        judge = partial(_evidence, memory=memory)
        reflectance.refuse_hidden_offset(str(root), unstated, judge)
    return scenes


def _contents(root: Path, settings: ImagerySettings, memory: Shelf) -> list[Contents]:
    """What every file holds. Only those that are new or changed are opened."""
    entries = list(entries_under(root))
    prefix = digest(str(root), settings.bands, settings.scale, settings.atmosphere_bands)
    remembered = {stored[0]: Contents.unpacked(*stored) for stored in memory.get(prefix) or ()}
    changed = [entry for entry in entries if entry.stamp not in remembered]
    if changed:
        from yieldcast.imagery.describing import describe

        for contents in each(partial(describe, settings=settings), changed, "Listing imagery"):
            remembered[contents.stamp] = contents
    found = [remembered[entry.stamp] for entry in entries]
    if changed:
        memory.put(prefix, found)
    return found


def _scene(members: list[tuple[str, Part]], settings: ImagerySettings) -> tuple[Scene, list[Band]]:
    """One scene from its parts, with the finest copy of each band."""
    finest: dict[str, tuple[Band, str, Part]] = {}
    for key, part in members:
        for band in part.bands:
            if band.name not in finest or band.pixel_size < finest[band.name][0].pixel_size:
                finest[band.name] = band, key, part
    layers = {
        name: Layer(
            Location(band.href, band.variable, lattice=part.lattice),
            band.number,
            reflectance.as_set(band.encoding, settings),
        )
        for name, (band, _, part) in sorted(finest.items())
    }
    first = members[0][1]
    recipe = [
        (name, finest[name][1], layer.number, layer.encoding) for name, layer in layers.items()
    ]
    scene = Scene(
        digest(recipe),
        first.name,
        first.day,
        footprint_of(first.bounds),
        layers,
        first.overpass,
        (-(first.baseline or 0),),
    )
    return scene, [band for band, _, _ in finest.values()]


def _report(root: Path, problems: Sequence[Problem], any_usable: bool) -> None:
    if problems and not any_usable:
        unnamed = [problem for problem in problems if problem.needs_bands]
        first = (unnamed or problems)[0]
        others = f" No other file in {root} can be used either." if len(problems) > 1 else ""
        message = f"{root.parent / first.name}: {first.message}{others}"
        raise AmbiguousError(message, "imagery.bands") if unnamed else InputError(message)
    for problem in problems:
        notify(problem.name, f"left out, because {problem.message}")


def _evidence(scene: Scene, memory: Shelf) -> bool | None:
    def judge() -> bool | None:
        from yieldcast.imagery.reading import offset_evidence

        centre = scene.footprint.representative_point()
        epsg = utm_epsg(centre.x, centre.y)
        return offset_evidence(scene, Grid.around(reproject(centre, LON_LAT, epsg).bounds, epsg))

    return memory.cached(f"offset/{scene.key}", judge)
