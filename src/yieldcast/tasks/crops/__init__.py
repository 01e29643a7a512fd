"""Which crop stands on each field: what the project states, and what imagery shows."""

from yieldcast.tasks.crops.classify import crop_probabilities

__all__ = ["crop_probabilities"]
