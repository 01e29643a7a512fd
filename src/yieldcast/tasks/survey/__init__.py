"""Telling what each file of a folder is, so that a project can be written for it."""
