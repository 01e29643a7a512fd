"""The [crops] section."""

from yieldcast.core.settings.section import ProjectPath, Section


class CropSettings(Section):
    labels: ProjectPath | None = None
    declarations: ProjectPath | None = None
