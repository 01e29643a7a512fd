import pytest

from support.server import Server, hurry


@pytest.fixture
def server(monkeypatch):
    hurry(monkeypatch)
    for variable in ("OPEN_METEO_API_KEY", "FROST_CLIENT_ID"):
        monkeypatch.delenv(variable, raising=False)
    with Server() as server:
        yield server
