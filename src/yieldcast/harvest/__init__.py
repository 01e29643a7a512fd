"""Combine files and records, turned into yield on the grid."""
