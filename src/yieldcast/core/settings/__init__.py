"""The project file, a section a file."""
