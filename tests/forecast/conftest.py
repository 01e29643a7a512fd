import pytest

from support.farms import Farm
from yieldcast.simulate.farm import TINY_FARM, write_farm


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The tiny farm, already run once. Read it; to alter it, use `farm`."""
    farm = Farm(write_farm(tmp_path_factory.mktemp("tiny"), TINY_FARM).folder)
    farm.result = farm.run()
    return farm


@pytest.fixture
def farm(finished, tmp_path):
    """A copy with its store, so that a test pays only for what it changes."""
    return finished.copy(tmp_path)
