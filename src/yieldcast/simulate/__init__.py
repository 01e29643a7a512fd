"""Simulated farms in real file formats, with the truth kept."""
