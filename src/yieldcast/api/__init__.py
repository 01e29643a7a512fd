"""The public functions: load, run a task, write."""
