"""Every speed benchmark in one run, or those named: `python -m benchmarks [clean zones ...]`."""

import importlib
import itertools
import sys

from benchmarks.harness import print_table

SPEED = (
    "forecast",
    "tables",
    "clean",
    "imagery",
    "shap_values",
    "grid_search",
    "networks",
    "zones",
    "commands",
)

modules = (importlib.import_module(f"benchmarks.{name}") for name in sys.argv[1:] or SPEED)
print_table(itertools.chain.from_iterable(module.run() for module in modules))
