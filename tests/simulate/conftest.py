from dataclasses import replace

import pytest

from yieldcast.simulate.farm import TINY_FARM, write_farm


@pytest.fixture(scope="session")
def small_farm(tmp_path_factory):
    """Large enough for statistics: three crops, with a dry season in 2022."""
    plan = replace(TINY_FARM, field_ha=(3, 6), crops=("wheat", "barley", "lupin"), revisit_days=8)
    return write_farm(tmp_path_factory.mktemp("farm"), plan)
