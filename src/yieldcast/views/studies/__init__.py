"""The studies as reports: their words, their figures and their files."""
