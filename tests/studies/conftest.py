import pytest

from support.studies import hurry


@pytest.fixture(scope="module", autouse=True)
def small_search():
    with pytest.MonkeyPatch.context() as monkeypatch:
        hurry(monkeypatch)
        yield
