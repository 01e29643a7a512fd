"""A survey as a commented project file, and as a few lines for the terminal."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import tomli_w

from yieldcast.core.settings import imagery, weather
from yieldcast.tasks.survey.findings import OUTSIDE, USE, Finding, Kind, Question, Survey

ONLINE = (
    "No imagery is in the folder, so a run fetches Sentinel-2 from Earth Search. That tells its "
    "provider, and the host of the files, where the fields are."
)
_WIDTH = 100
_INDENT = "    "
_LISTED = 6
_TOPICS_TOLD = (
    "layout",
    "yield",
    "columns",
    "bands",
    "crop",
    "crops",
    "dates",
    "seasons",
    "left out",
)


def project_text(survey: Survey) -> str:
    """The content of yieldcast.toml. A question stands where its answer goes."""
    sections = (_opening, _fields, _harvest, _imagery, _weather, _crops, _left_out)
    return "\n\n".join(filter(None, ("\n".join(section(survey)) for section in sections))) + "\n"


def survey_text(survey: Survey) -> str:
    lines = []
    for kind in Kind:
        if used := survey.used(kind):
            names = ", ".join(found.file for found in used[:_LISTED])
            told = f" ({used[0].how['layout']})" if len(used) == 1 and used[0].how else ""
            lines.append(f"{kind}: {names}{_more(len(used))}{told}")
    expected = (Kind.DOCUMENT, Kind.SKIPPED)
    out = [(name, found) for name, found in _unused(survey) if found.kind not in expected]
    lines += [f"left out: {name}. {found.problem}" for name, found in out[:_LISTED]]
    lines += [f"left out:{_more(len(out))}"] * (len(out) > _LISTED)
    lines += _strays(survey)
    lines += filter(None, (ONLINE if survey.online else "", survey.lacking))
    asked = [question for question in survey.questions if question.required]
    lines += [f"QUESTION ({q.file}, `{q.setting}`): {q.text}" for q in asked[:_LISTED]]
    lines += [f"QUESTION:{_more(len(asked))}"] * (len(asked) > _LISTED)
    return "\n".join(map(_one_line, lines))


def _strays(survey: Survey) -> list[str]:
    told = [found.how[OUTSIDE] for found in survey.used(Kind.LOGS) if OUTSIDE in found.how]
    shown = told[:_LISTED] + [_more(len(told)).strip()] * (len(told) > _LISTED)
    return [f"{OUTSIDE}: {text}" for text in shown]


def _more(count: int) -> str:
    return f" and {count - _LISTED} more" * (count > _LISTED)


def _opening(survey: Survey) -> Iterator[str]:
    yield from _comment("A yieldcast project. Paths are from this file's folder.")
    if any(question.required for question in survey.questions):
        yield from _comment("Answer each QUESTION below, or remove its file: a run stops at it.")
    if survey.simulated:
        yield "simulated = true"


def _fields(survey: Survey) -> Iterator[str]:
    if not (files := survey.used(Kind.BOUNDARIES)):
        yield from _comment(survey.lacking or "With boundaries, fields get maps from imagery.")
        yield '# [fields]\n# path = "fields.geojson"'
        return
    yield "[fields]"
    yield from _comment("Optional columns: farm, region, crop, season, sown, expected_yield.")
    for found in files:
        yield from _comment(f"{found.file}: {_told(found)}" if found.how else "")
    paths = [found.file for found in files]
    yield f"path = {_value(paths if len(paths) > 1 else paths[0])}"
    yield from _settings(files[0])


def _harvest(survey: Survey) -> Iterator[str]:
    yield "[harvest]"
    if not (survey.used(Kind.LOGS) or survey.used(Kind.RECORDS)):
        yield from _comment("With no harvests, maps and zones are relative, and unvalidated.")
    for line in _strays(survey):
        yield from _comment(line)
    for key, kind, example in (
        ("monitors", Kind.LOGS, '["harvest/"]  # combine files, folders or archives'),
        ("records", Kind.RECORDS, '["weighed.csv"]  # field or farm, season, crop, yield_t_ha'),
    ):
        if survey.used(kind):
            yield from (f"{key} = [", *_entries(survey, kind), "]")
        else:
            yield f"# {key} = {example}"


def _entries(survey: Survey, kind: Kind) -> Iterator[str]:
    """A folder of nothing but such files is named as a whole, so that later ones are read too."""
    files = survey.used(kind)
    plain = {found.file for found in files if not (found.settings or found.questions)}
    others = (found for found in survey.files if found.kind is not Kind.DOCUMENT)
    mixed = {p for f in others if f.file not in plain for p in _lineage(f.file)} | {"."}
    wholes = {f: next((p for p in _lineage(f)[::-1] if p not in mixed), f) for f in plain}
    sizes, written = Counter(wholes.values()), set()
    for found in files:
        path = wholes.get(found.file, found.file)
        if path in written:
            continue
        written.add(path)
        several = f"{sizes[path]} files. One of them, {found.file}: " * (sizes[path] > 1)
        yield from _comment(several + _told(found), _INDENT)
        entry = {"path": path, **found.settings}
        for question in found.questions:
            yield from _comment(_asked(question), _INDENT)
        if found.questions:
            blanks = {question.setting: "?" for question in found.questions}
            yield f"{_INDENT}# {_value(entry | blanks)},"
        yield f"{_INDENT}{_value(entry if found.settings else path)},"


def _lineage(file: str) -> list[str]:
    return [file, *map(str, PurePosixPath(file).parents)]


def _imagery(survey: Survey) -> Iterator[str]:
    if files := survey.used(Kind.IMAGERY):
        yield from _source("imagery", files[0], imagery.SERVICES)
    elif survey.online:
        yield "[imagery]"
        yield from _comment(f"{ONLINE} To keep that private, name a folder of scenes here instead.")
        yield f"source = {_value(imagery.ImagerySettings().source)}"


def _weather(survey: Survey) -> Iterator[str]:
    if files := survey.used(Kind.WEATHER):
        yield from _source("weather", files[0], weather.SERVICES)
        return
    yield from _comment(
        "Weather is off. A service learns roughly where the fields are. nasa-power is free for any "
        "use. open-meteo is free for non-commercial use only, and asks for credit (CC BY 4.0). "
        "frost covers Norway, and needs a client id. `source` may also be your own daily table."
    )
    yield '# [weather]\n# source = "nasa-power"'


def _source(section: str, found: Finding, services: tuple[str, ...]) -> Iterator[str]:
    yield f"[{section}]"
    yield from _comment(_told(found))
    # A folder that happens to have a service's name must not send the run online.
    yield f"source = {_value(f'./{found.file}' if found.file in services else found.file)}"
    yield from _settings(found)


def _crops(survey: Survey) -> Iterator[str]:
    files = [*survey.used(Kind.LABELS), *survey.used(Kind.DECLARATIONS)]
    if files:
        yield "[crops]"
    for found in files:
        yield from _comment(_told(found))
        yield f"{found.kind} = {_value(found.file)}"


def _left_out(survey: Survey) -> Iterator[str]:
    if groups := _unused(survey):
        yield "# Left out:"
    for name, found in groups:
        yield from _comment(f"- {name} ({found.kind}). {found.problem}")
        for question in (q for q in found.questions if q.setting != USE and not q.required):
            entry = _value({"path": found.file, question.setting: "?"})
            yield f"#   If it is a combine log, add to `monitors`: {entry}"


def _unused(survey: Survey) -> list[tuple[str, Finding]]:
    """A folder of photographs, or a card in a closed format, takes one line and not hundreds."""
    alike = defaultdict(list)
    for found in (found for found in survey.files if found.problem):
        path = PurePosixPath(found.file)
        alike[path.parent, path.suffix, found.problem.replace(path.name, "")].append(found)
    return [
        (first.file + f" and {len(others)} more like it" * bool(others), first)
        for first, *others in alike.values()
    ]


def _settings(found: Finding) -> Iterator[str]:
    for key, value in found.settings.items():
        yield f"{key} = {_value(value)}"
    for question in found.questions:
        yield from _comment(_asked(question))
        yield f"# {question.setting} = {_value(['?'] if question.setting == 'bands' else '?')}"


def _asked(question: Question) -> str:
    untold = any(choice not in question.text for choice in question.choices)
    choices = f" One of: {', '.join(question.choices)}." * untold
    return f"QUESTION{'' if question.required else ' (optional)'}: {question.text}{choices}"


def _told(found: Finding) -> str:
    facts = [(topic, found.how[topic]) for topic in _TOPICS_TOLD if topic in found.how]
    return "; ".join(text if topic == "layout" else f"{topic}: {text}" for topic, text in facts)


def _comment(text: str, indent: str = "") -> list[str]:
    opening = f"{indent}# "
    return textwrap.wrap(
        _one_line(text),
        _WIDTH,
        initial_indent=opening,
        subsequent_indent=opening + "  " * text.startswith("- "),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _one_line(text: str) -> str:
    """A line break in a file's name or a header would otherwise end the comment."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _value(value: Any) -> str:
    """TOML on one line. tomli-w does the quoting, but would spread tables and lists over many."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{key} = {_value(item)}' for key, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")
