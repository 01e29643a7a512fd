"""The main job: from a project's inputs to a forecast for every pixel, field and farm."""
