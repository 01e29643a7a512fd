"""What every other part stands on: errors, crops and units, the grid, tables, the store."""
