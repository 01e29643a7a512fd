"""Rasters, products and catalogues as a project's imagery."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from yieldcast.core.errors import AmbiguousError, InputError
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.imagery.describing import describe
from yieldcast.imagery.listing import entries_under
from yieldcast.imagery.recognising import Imagery, recognise
from yieldcast.tasks.survey.candidate import Candidate, counted
from yieldcast.tasks.survey.findings import Answers, Finding, Kind

_SAMPLED_A_FOLDER = 3


def sample_of(rasters: Sequence[Path]) -> dict[Path, Imagery]:
    """Those that are imagery, of a few spread over one folder's rasters."""
    step = -(-len(rasters) // _SAMPLED_A_FOLDER)
    return {path: found for path in rasters[::step] if (found := recognise(path))}


def as_scenes(
    folder: Path, files: Sequence[Path], samples: Mapping[Path, Imagery], answers: Answers
) -> Finding:
    """A project has one source of imagery, so this is the deepest folder that holds all `files`."""
    source = Path(os.path.commonpath(files))
    if len(files) == 1 and source.parent != folder:
        source = source.parent  # So that the scenes still to come are read too.
    name = source.relative_to(folder).as_posix()
    example = min(samples, key=lambda path: samples[path].bands_named)

    def read(settings: ImagerySettings) -> dict[str, str]:
        contents = describe(next(entries_under(example)), settings)
        if contents.problems and not contents.parts:
            problem = contents.problems[0]
            text = f"{problem.name}: {problem.message.rstrip('.')}."
            if problem.needs_bands or settings.bands:
                raise AmbiguousError(text, "bands")
            raise InputError(text)
        bands = dict.fromkeys(band.name for part in contents.parts for band in part.bands)
        count = counted(len(files), "file")
        return {"layout": count, "bands": f"{', '.join(bands)} (in {example.name})"}

    candidate = Candidate(source, name, answers.get(name, {}))
    return candidate.read(Kind.IMAGERY, ImagerySettings, read, "source")
