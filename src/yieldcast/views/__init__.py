"""Figures, reports and exports. Nothing here models anything."""
