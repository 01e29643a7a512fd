"""Forecasts, crop maps, zones and studies, composed from the parts and returned as results."""
