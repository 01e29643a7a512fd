"""Judging a combine's records, with a reason for each that goes."""
