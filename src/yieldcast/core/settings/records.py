"""One entry of `records` in the [harvest] section."""

from yieldcast.core.settings.section import FileEntry


class RecordSettings(FileEntry):
    """A table of weighed or delivered yields, and whatever it does not say itself."""
