"""Whether PyTorch, which only the networks need, is there."""

from importlib.util import find_spec

HOW = 'The networks need PyTorch: pip install "yieldcast[deep]"'


def installed() -> bool:
    return find_spec("torch") is not None
