"""The survey of a folder: each file by itself, then what they settle for one another."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.tables import TABLE_SUFFIXES, is_prose
from yieldcast.core.vectors import VECTOR_SUFFIXES
from yieldcast.core.workers import each
from yieldcast.harvest.pieces import Grounds
from yieldcast.imagery.archive import CATALOGUE_SUFFIXES
from yieldcast.imagery.listing import IMAGERY_SUFFIXES
from yieldcast.imagery.recognising import recognise
from yieldcast.tasks.survey.candidate import Candidate, listed
from yieldcast.tasks.survey.findings import OUTSIDE, USE, Answers, Finding, Kind, Survey, on_offer
from yieldcast.tasks.survey.listing import Listing, is_simulated_truth, list_folder
from yieldcast.tasks.survey.logs import as_logs
from yieldcast.tasks.survey.scenes import as_scenes, sample_of
from yieldcast.tasks.survey.shapes import as_shapes, repeats
from yieldcast.tasks.survey.tables import as_table

_ONE_A_PROJECT = (Kind.IMAGERY, Kind.WEATHER, Kind.LABELS, Kind.DECLARATIONS)
_DOCUMENTS = (".pdf", ".doc", ".docx", ".odt", ".md", ".html", ".png", ".jpg", ".jpeg", ".toml")
_NOTES = ("readme", "license", "licence")


def survey_folder(folder: Path, answers: Answers) -> Survey:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give the one that holds the farm's files.")
    listing = list_folder(folder)
    imagery, others = _imagery(folder, listing, answers)
    names = {path: path.relative_to(folder).as_posix() for path in (*others, *listing.own)}
    candidates = [Candidate(p, names[p], answers.get(names[p], {})) for p in others]
    examined = list(each(_examine, candidates, "Reading files"))
    fields = {found.file: some for found, some in examined}
    files = [*imagery, *(found for found, _ in examined)]
    files = [_unless_refused(found, answers) for found in files]
    files = list(_without_rivals(files, fields, answers))
    known = [field for found in files if not found.problem for field in fields.get(found.file, [])]
    files = list(_settled(files, known))
    if known:
        grounds = Grounds(known)
        files = [_with_strays_told(found, grounds) for found in files]
    own = [Finding(names[p], Kind.SKIPPED, problem="yieldcast wrote it.") for p in listing.own]
    ordered = sorted([*files, *own], key=lambda found: (list(Kind).index(found.kind), found.file))
    return Survey(folder, ordered, simulated=any(map(is_simulated_truth, listing.own)))


def _imagery(folder: Path, listing: Listing, answers: Answers) -> tuple[list[Finding], list[Path]]:
    """The scenes as one finding, if there are any, and the files that are not scenes."""
    rasters = [path for path in listing.files if path.suffix.lower() in IMAGERY_SUFFIXES]
    loose = [path for path in rasters if path.suffix.lower() != ".zip"]
    groups = [list(paths) for _, paths in itertools.groupby(loose, lambda path: path.parent)]
    groups += [[path] for path in (*sorted(set(rasters) - set(loose)), *listing.products)]
    scenes, samples = [], {}
    for group, sample in zip(groups, each(sample_of, groups, "Looking for imagery"), strict=True):
        scenes += group if sample else []
        samples.update(sample)
    others = sorted({*listing.files, *listing.products} - set(scenes))
    return [as_scenes(folder, scenes, samples, answers)] if scenes else [], others


def _examine(candidate: Candidate) -> tuple[Finding, list[Field]]:
    path, suffix = candidate.path, candidate.path.suffix.lower()
    if (readable := candidate.file.encode(errors="replace").decode()) != candidate.file:
        return Finding(readable, Kind.UNKNOWN, problem="Its name is not UTF-8. Rename it."), []
    if suffix in _DOCUMENTS or path.name.lower().startswith(_NOTES):
        return _document(candidate), []
    if path.is_dir():
        return candidate.unknown("It is a SAFE product with no bands that can be read."), []
    try:
        if suffix in CATALOGUE_SUFFIXES and recognise(path):
            return Finding(candidate.file, Kind.IMAGERY, {"layout": "a STAC catalogue"}), []
        if suffix in VECTOR_SUFFIXES:
            found, fields = as_shapes(candidate)
            if fields or suffix != ".parquet" or found.kind is Kind.BOUNDARIES:
                return found, fields
        if suffix in TABLE_SUFFIXES:
            found = as_table(candidate)
            unread = found.kind is Kind.UNKNOWN or (found.kind is Kind.WEATHER and not found.how)
            return _document(candidate) if unread and is_prose(path) else found, []
        if suffix in IMAGERY_SUFFIXES:
            return candidate.unknown("It is no dated Sentinel-2 scene. For soil, see [soil]."), []
        found = as_logs(candidate)
        if found.kind is Kind.UNKNOWN and not found.questions:
            found = candidate.unknown("It is of no format that yieldcast reads.")
        return found, []
    except (InputError, OSError) as error:
        return candidate.unknown(str(error)), []


def _document(candidate: Candidate) -> Finding:
    return Finding(candidate.file, Kind.DOCUMENT, problem="It is for people to read.")


def _choice(found: Finding, answers: Answers) -> str:
    return str(answers.get(found.file, {}).get(USE, "")).lower()


def _unless_refused(found: Finding, answers: Answers) -> Finding:
    refused = _choice(found, answers) == "false"
    return dataclasses.replace(found, problem="By your choice.", questions=()) if refused else found


def _without_rivals(
    files: list[Finding], fields: dict[str, list[Field]], answers: Answers
) -> Iterator[Finding]:
    """Of files that cannot be used together, the one that the user chose, or else the fullest."""

    def preference(found: Finding) -> tuple[bool, bool, int]:
        doubtful = found.kind is not Kind.IMAGERY and bool(found.questions)
        fullness = len(found.how) if found.kind is Kind.BOUNDARIES else 0
        return _choice(found, answers) != "true", doubtful, -fullness

    firsts: dict[Kind, Finding] = {}
    taken: list[Field] = []
    for found in sorted(files, key=preference):
        first = found if found.problem else firsts.setdefault(found.kind, found)
        own, why = fields.get(found.file, []), ""
        if first is not found and found.kind in _ONE_A_PROJECT:
            why = f"A project takes one source of this kind, and that is `{first.file}`."
        elif first is not found and found.kind is Kind.BOUNDARIES:
            if own and repeats(own, taken):
                why = "Another file has this ground. To use both, give each a `season` column."
            elif found.settings != first.settings or not own:
                why = f"It cannot be read with the same `id` and `crs` as {first.file}."
        if why:
            found = on_offer(found, why)
        elif not found.problem:
            taken += own
        yield found


def _with_strays_told(found: Finding, grounds: Grounds) -> Finding:
    strays = [log for log, patches in found.patches.items() if not grounds.near(patches)]
    if not strays:
        return found
    told = (
        f"{listed(strays, 3)}. A run will leave that out. Add the boundary, or check the log's "
        "`crs` and which of its columns is the longitude."
    )
    return dataclasses.replace(found, how=found.how | {OUTSIDE: told})


def _settled(files: list[Finding], known: list[Field]) -> Iterator[Finding]:
    """A log need not be asked for a crop or a season that the boundaries or labels give."""
    used = [found for found in files if not found.problem]
    given = set()
    if any(found.kind is Kind.LABELS for found in used) or (known and all(f.crop for f in known)):
        given.add("crop")
    if len(seasons := {field.season for field in known}) == 1 and all(seasons):
        given.add("season")
    for found in files:
        still = tuple(question for question in found.questions if question.setting not in given)
        is_read_log = found.kind is Kind.LOGS and found.how
        yield dataclasses.replace(found, questions=still) if is_read_log else found
