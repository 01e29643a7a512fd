"""Combine files, as displays and farm software export them, read into one table of records."""
