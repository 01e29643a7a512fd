"""The same forecast for a ready-made table, in the target's own unit."""
