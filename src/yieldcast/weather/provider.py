"""What every weather service is asked, and how its key is found."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from yieldcast.core.errors import ServiceError
from yieldcast.core.http import Client, may_be_sent_key
from yieldcast.weather.quantities import Position, Quantity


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
    key_refusals: ClassVar[tuple[int, ...]] = (401, 403)

    def __init__(self, address: str | None = None) -> None:
        self.address = address or self.home
        trusted = may_be_sent_key(self.address, self.home)
        self.key = os.environ.get(self.key_variable, "").strip() if trusted else ""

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
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        raise ServiceError("the reply is not in the service's usual form") from None
