"""What every weather service is asked, and how its key is found."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yieldcast.core.errors import ServiceError
from yieldcast.core.http import Client
from yieldcast.weather.quantities import Position, Quantity

_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")


class Provider(ABC):
    name: ClassVar[str]
    credit: ClassVar[str]
    home: ClassVar[str]
    cell_degrees: ClassVar[tuple[float, float]]
    """Of longitude and latitude. The cells' centres are whole multiples."""
    first_day: ClassVar[str]
    provisional_days: ClassVar[int] = 90
    """For so long, the service may still supply or revise a day."""
    connections: ClassVar[int] = 4
    key_variable: ClassVar[str] = ""

    def __init__(self, address: str | None = None) -> None:
        # A project file may come from a stranger, so it cannot send a key to a host of its choice.
        parts = urlsplit(address or self.home)
        domain = ".".join(self.home.split(".")[-2:])
        is_own = parts.scheme == "https" and f".{parts.hostname}".endswith(f".{domain}")
        trusted = is_own or parts.hostname in _THIS_MACHINE
        self.key = os.environ.get(self.key_variable, "").strip() if trusted else ""
        self.address = address or self.home

    @property
    def terms(self) -> str | None:
        """What a user must know before relying on the service."""
        return None

    @property
    def lacks(self) -> str | None:
        """What the user must do before the service can be asked anything."""
        return None

    @abstractmethod
    def ask(self, client: Client, position: Position, first: int, last: int) -> NDArray[np.float64]:
        """A row for each day from `first` to `last`. Raises ServiceError."""


def converted(quantity: Quantity, values: ArrayLike, spelling: str) -> NDArray[np.float64]:
    unit = quantity.unit(spelling)
    if unit is None:
        raise ServiceError(f"{quantity.name} came in the unknown unit {spelling!r}")
    return quantity.convert(values, unit)


@contextmanager
def reading_reply() -> Iterator[None]:
    """JSON of another shape is the service's failure, and no fault of the run."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError):
        raise ServiceError("the reply is not in the service's usual form") from None
