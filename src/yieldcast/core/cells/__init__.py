"""The steps of the table reader. Other code uses `core.tables` and `core.table`."""
