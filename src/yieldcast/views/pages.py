"""HTML pages from templates. Whatever a template prints is escaped, so users' text stays text.

A page extends `base.html.j2`, which holds the style sheet, so that it opens offline on its own.
"""

import base64
import datetime as dt
import functools
import math
from typing import Any

import jinja2

from yieldcast.core.flags import split_flags

NO_VALUE = "\N{EN DASH}"


def render_page(template: str, **context: Any) -> str:
    return environment("yieldcast.views").get_template(template).render(context)


@functools.cache
def environment(*packages: str) -> jinja2.Environment:
    """Finds a template in the `templates` folder of the first of `packages` that has it."""
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in packages]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"number": number, "percent": percent, "day": day, "counted": counted}
    made.filters |= {"png_uri": png_uri, "flags": split_flags}
    return made


def number(value: float | None, decimals: int = 0, signed: bool = False) -> str:
    """With thousands marked and a true minus; a dash where there is no value."""
    if value is None or not math.isfinite(value):
        return NO_VALUE
    sign = "+" if signed and round(value, decimals) else ""
    return f"{value:{sign}z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def decimals_for(size: float, digits: int = 3) -> int:
    """The decimals that show a number of this size to so many significant digits."""
    if not 0 < abs(size) < math.inf:
        return 0
    return min(max(digits - 1 - math.floor(math.log10(abs(size))), 0), 6)


def percent(share: float | None, signed: bool = False) -> str:
    text = number(None if share is None else 100 * share, 0, signed)
    return text if text == NO_VALUE else f"{text}%"


def day(date: dt.date, year: bool = True) -> str:
    """Such as "1 June 2024", or without its year "1 Jun"."""
    return f"{date.day} {date:%B %Y}" if year else f"{date.day} {date:%b}"


def counted(count: int, thing: str) -> str:
    """Such as "1 field" or "5,000 fields"."""
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def png_uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
