"""The farm-scale method: records, weather, crop maps and the early forecast."""

from yieldcast.tasks.studies.farm_scale.recipe import farm_scale

__all__ = ["farm_scale"]
