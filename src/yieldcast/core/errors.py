"""The errors that a user can act on. The command prints them without a traceback."""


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
    """A store or saved model cannot be used: too new, damaged, locked or out of space."""


class ServiceError(YieldcastError):
    """A remote service failed, and went on failing through its retries."""
