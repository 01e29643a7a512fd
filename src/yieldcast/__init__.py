"""Yield forecasts for every 10 m pixel, field and farm.

The public names load on first use, so that importing the package, and the command's `--help`, do
not wait for the scientific libraries. `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
