"""Which crop stands on each field: what the project states, and what imagery shows."""

from operator import attrgetter

from yieldcast.tasks.crops.classify import crop_probabilities

known_declarations = attrgetter("declarations")

__all__ = ["crop_probabilities"]
