"""The [crops] section."""

from typing import Literal

from yieldcast.core.settings.section import ProjectPath, Section


class CropSettings(Section):
    labels: ProjectPath | None = None
    declarations: ProjectPath | None = None
    learn_from: Literal["all", "labels", "areas", "sets"] = "all"
    """With "areas" or "sets", labels teach nothing: they only score the result."""
    classifier: Literal["auto", "discriminant", "mil"] = "auto"
    """By itself, attention MIL where crop sets are all there is to learn from."""
    match_areas: bool = False
    """Move each farm's crops toward its declaration, which helps only if that is right."""
