"""The errors that a user can act on. The command prints them without a traceback."""

import errno


class YieldcastError(Exception):
    """Root of every error that yieldcast raises on purpose."""


class InputError(YieldcastError, ValueError):
    """A file or setting is wrong. The message names the file, the cause and the remedy."""


class AmbiguousError(InputError):
    """A file does not settle something that only the user can.

    `setting` names the option that settles it and `choices` its likely values, so that the web
    app can ask in a form.
    """

    def __init__(self, message: str, setting: str = "", choices: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.setting = setting
        self.choices = choices


class StoreError(YieldcastError):
    """A store or saved model cannot be used: too new, or damaged."""


class ServiceError(YieldcastError):
    """A remote service failed, and went on failing through its retries."""


class HttpError(ServiceError):
    """A request failed. `status` is that of the last reply, if the service gave a refusal."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class HostDownError(HttpError):
    """The host cannot be reached or asks for a long pause, so other requests will fail too."""


def describe(error: Exception) -> str:
    """An error's message, with the remedy where the system's own wording lacks one."""
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return "the disk is full. Free some space and run again: finished work is kept."
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
        return f"{error}. Close any program that has it open, or write elsewhere with --out."
    return str(error)
