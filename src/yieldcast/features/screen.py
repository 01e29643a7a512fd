"""The screen over time for the cloud and shadow that masks miss.

Each observation is set against its pixel's nearest trusted neighbours in time. What tells cloud
from real change is colour. Cloud and haze are white, so they raise blue about as much as red;
ripening, flowering, mowing and harvest raise red far more. Shadow darkens the near and the
short-wave infrared together; a crop that ripens or is cut darkens only the near infrared.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from yieldcast.imagery.series import Series

NEVER = np.iinfo(np.int32).max

# Cloud on its own evidence: bright, and too blue for soil, straw or leaves.
_BRIGHT = 0.16
_HAZE = 0.085
"""Blue less half of red, which is under this for clear ground."""
_OPAQUE = 0.45

# Cloud against other days: how far blue must stand out, and how much more red may.
_SUDDEN_RISE = 0.04
_RISE_PER_DAY = 0.0007
_SPIKE = 0.02
_RED_PER_BLUE = 1.25
_FLOWERING_RED = 0.08

# Shadow against other days: the share of the infrared that is left.
_SUDDEN_DARKNESS = 0.55
_DIP = 0.75
_LONGEST_GAP_DAYS = 30

_FIELD_SHARE = 2 / 3
"""Where this much of a field is in doubt, the rest is at the edge of the same cloud."""


def doubted_from(
    series: Series, inside: NDArray[np.bool_], shadows: bool = True
) -> NDArray[np.int32]:
    """For each day, row and column: from which day on that observation is not to be trusted.

    Days count from 1970, and NEVER marks a sound observation. A verdict rests only on scenes up
    to its own day, so one screen serves every horizon without looking past it. Without
    `shadows`, only cloud and haze are doubted, which suits ratios of bands: they survive shadow.
    """
    count, bands, rows, columns = series.reflectance.shape
    roles = (("B02",), ("B04",), ("B08", "B8A", "B07"), ("B11", "B12"))
    positions = np.array(
        [
            [*(series.bands.index(b) for b in role if b in series.bands), -1, -1][:2]
            for role in roles
        ]
    )
    counted = inside.ravel() if inside.shape == (rows, columns) else np.ones(rows * columns, bool)
    cube = np.ascontiguousarray(series.reflectance, np.float32).reshape(
        count, bands, rows * columns
    )
    verdicts = _screen(series.days.astype(np.int32), cube, positions, counted, shadows)
    return verdicts.reshape(count, rows, columns)


@numba.njit(cache=True, nogil=True)
def _screen(
    days: NDArray, cube: NDArray, positions: NDArray, inside: NDArray, shadows: bool
) -> NDArray:
    """Take the scenes in order, keeping each pixel's trusted days as a chain running back."""
    count, _, pixels = cube.shape
    colours = _colours(cube, positions)
    verdicts = np.full((count, pixels), NEVER, np.int32)
    before, latest = np.empty((count, pixels), np.int32), np.full(pixels, -1, np.int32)
    was_dark = np.zeros(pixels, np.bool_)
    seen, doubted = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for today in range(count):
        for pixel in range(pixels):
            now = _colour(colours, today, pixel)
            if np.isnan(now[0]) and np.isnan(now[1]) and np.isnan(now[2]):
                continue
            seen[today] += inside[pixel]
            last = latest[pixel]
            while last >= 0 and verdicts[last, pixel] != NEVER:
                last = before[last, pixel]

            cloud, shadow = _plain_cloud(now), False
            if last >= 0 and not cloud:
                then, gap = _colour(colours, last, pixel), days[today] - days[last]
                cloud = _whiter(now, then, _allowed_rise(gap))
                # Ground that is dark twice running was tilled, burnt or flooded.
                shadow = shadows and not was_dark[pixel] and _sudden_shadow(now, then, gap)
            if cloud or shadow:
                was_dark[pixel] |= shadow
                verdicts[today, pixel] = days[today]
                doubted[today] += inside[pixel]
                continue

            while last >= 0 and _has_passed(
                colours, days, before[last, pixel], last, today, pixel, shadows
            ):
                if verdicts[last, pixel] == NEVER:
                    verdicts[last, pixel] = days[today]
                    doubted[last] += inside[pixel]
                last = before[last, pixel]
            before[today, pixel], latest[pixel], was_dark[pixel] = last, today, False

        for scene in range(today + 1):
            if doubted[scene] > _FIELD_SHARE * seen[scene]:
                doubted[scene] = 0
                for pixel in range(pixels):
                    verdicts[scene, pixel] = min(verdicts[scene, pixel], days[today])
    return verdicts


Colour = tuple[float, float, float, float]
"""Blue, red, near infrared and short-wave infrared; NaN for what the source lacks."""


@numba.njit(cache=True, nogil=True)
def _colours(cube: NDArray, positions: NDArray) -> NDArray:
    """Days by colours by pixels. A colour's second band stands in where its first is missing."""
    count, _, pixels = cube.shape
    colours = np.full((count, len(positions), pixels), np.nan, np.float32)
    for day in range(count):
        for colour in range(len(positions)):
            for band in positions[colour]:
                if band >= 0:
                    for pixel in range(pixels):
                        if np.isnan(colours[day, colour, pixel]):
                            colours[day, colour, pixel] = cube[day, band, pixel]
    return colours


@numba.njit(inline="always")
def _colour(colours: NDArray, day: int, pixel: int) -> Colour:
    return (
        colours[day, 0, pixel],
        colours[day, 1, pixel],
        colours[day, 2, pixel],
        colours[day, 3, pixel],
    )


@numba.njit(inline="always")
def _plain_cloud(colour: Colour) -> bool:
    blue, red, _, _ = colour
    if np.isnan(blue):
        return red > _OPAQUE
    return blue > _OPAQUE or (blue > _BRIGHT and blue - red / 2 > _HAZE)


@numba.njit(inline="always")
def _allowed_rise(gap: int) -> float:
    return _SUDDEN_RISE + _RISE_PER_DAY * gap


@numba.njit(inline="always")
def _sudden_shadow(colour: Colour, last: Colour, gap: int) -> bool:
    has_swir = not np.isnan(colour[3] + last[3])
    return has_swir and gap <= _LONGEST_GAP_DAYS and _darker(colour, last, _SUDDEN_DARKNESS)


@numba.njit(inline="always")
def _has_passed(
    colours: NDArray,
    days: NDArray,
    previous: int,
    day: int,
    following: int,
    pixel: int,
    shadows: bool,
) -> bool:
    """Whether `day` stands out from the trusted days on both sides, as a spike or a dip."""
    colour, later = _colour(colours, day, pixel), _colour(colours, following, pixel)
    gap = days[following] - days[day]
    if previous < 0:
        return _whiter(colour, later, _allowed_rise(gap))
    earlier, gap = _colour(colours, previous, pixel), max(gap, days[day] - days[previous])
    if gap > _LONGEST_GAP_DAYS:
        rise = _allowed_rise(gap)
        return _whiter(colour, earlier, rise) and _whiter(colour, later, rise)
    return (_whiter(colour, earlier, _SPIKE) and _whiter(colour, later, _SPIKE)) or (
        shadows and _darker(colour, earlier, _DIP) and _darker(colour, later, _DIP)
    )


@numba.njit(inline="always")
def _whiter(colour: Colour, other: Colour, least: float) -> bool:
    blue, red, nir = colour[0] - other[0], colour[1] - other[1], colour[2] - other[2]
    if np.isnan(blue):
        # Without blue, the sign is red rising while the near infrared does not fall. Flowering
        # does that too, on a smaller scale.
        return red > _FLOWERING_RED + least and nir > 0
    if np.isnan(red):
        return blue > least and not nir < 0
    return blue > least and red < _RED_PER_BLUE * blue


@numba.njit(inline="always")
def _darker(colour: Colour, other: Colour, share: float) -> bool:
    """A comparison with NaN is false, so a missing band neither accuses nor excuses."""
    _, red, nir, swir = colour
    return nir < share * other[2] and not swir >= share * other[3] and not red > other[1] + 0.01
