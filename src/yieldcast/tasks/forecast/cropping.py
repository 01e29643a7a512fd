"""Which crop stands on a field in a season: the known one, else what the imagery suggests."""

from collections.abc import Sequence

from yieldcast.core.fields import Field
from yieldcast.tasks.crops import crop_probabilities
from yieldcast.tasks.inputs import Inputs

_WORTH_A_FORECAST = 0.02


def crop_chances(inputs: Inputs, wanted: Sequence[tuple[Field, int]]) -> list[dict[str, float]]:
    """For each field and season, its likely crops with their probabilities; none if unknown."""
    unknown = [(field, season) for field, season in wanted if not field.crop]
    guesses = dict(zip(unknown, _classified(inputs, unknown), strict=False))
    return [{f.crop: 1.0} if f.crop else guesses.get((f, season), {}) for f, season in wanted]


def _classified(inputs: Inputs, wanted: Sequence[tuple[Field, int]]) -> list[dict[str, float]]:
    if not wanted or inputs.imagery is None:
        return []
    table = crop_probabilities(inputs, wanted)
    rows = [] if table is None else table.to_dict("records")
    return [{crop: p for crop, p in row.items() if p >= _WORTH_A_FORECAST} for row in rows]
