import datetime as dt

import numpy as np
import pandas as pd
import pytest

from yieldcast.core import store as store_module
from yieldcast.core.digest import digest
from yieldcast.core.errors import StoreError
from yieldcast.core.files import atomic, safe_name
from yieldcast.core.packing import pack, unpack
from yieldcast.core.store import Store


def test_values_come_back_as_they_went_in():
    table = pd.DataFrame({"name": ["ø", None], "day": pd.to_datetime(["2024-01-02", None])})
    array = np.arange(6, dtype="int16").reshape(2, 3).T
    back = unpack(pack({"table": table, "all": [array, b"\0", dt.date(2024, 5, 6), np.float32(2)]}))
    pd.testing.assert_frame_equal(back["table"], table)
    np.testing.assert_array_equal(back["all"][0], array, strict=True)
    assert back["all"][1:] == [b"\0", dt.date(2024, 5, 6), 2]
    with pytest.raises(TypeError):
        pack(np.array([object()]))


def test_a_digest_sees_every_value_of_a_long_array():
    values = np.zeros(5000)
    assert digest(values) != digest(np.where(np.arange(5000) == 2500, 1.0, values))
    assert digest(values) != digest(values.reshape(50, 100))


def test_many_values_share_few_files_and_outlive_the_run(tmp_path):
    with Store(tmp_path) as store:
        for number in range(500):
            store.kept("things").put(f"n{number}", number)
    assert len(list((tmp_path / "things").iterdir())) == 2
    assert Store(tmp_path).kept("things").get("n321") == 321


@pytest.mark.parametrize("suffix", ["pack", "index"])
@pytest.mark.parametrize("spoil", [lambda data: data[:-3], lambda data: data[::-1], lambda _: b""])
def test_a_damaged_value_is_made_again(tmp_path, suffix, spoil):
    with Store(tmp_path) as store:
        store.kept("things").put("key", "first")
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(spoil(path.read_bytes()))
    with Store(tmp_path) as store:
        assert store.kept("things").cached("key", lambda: "second") == "second"
    assert Store(tmp_path).kept("things").get("key") == "second"


def test_two_runs_may_fill_one_store_at_once(tmp_path):
    with Store(tmp_path) as one, Store(tmp_path) as other:
        one.kept("things").put("a", 1)
        other.kept("things").put("b", 2)
    assert Store(tmp_path).kept("things").names() == ["a", "b"]


def test_another_release_drops_the_caches_and_keeps_the_rest(tmp_path, monkeypatch):
    with Store(tmp_path) as store:
        store.kept("things").put("key", "fetched")
        store.cache("things").put("key", "derived")
    monkeypatch.setattr(store_module, "code_digest", lambda: "f" * 32)
    with Store(tmp_path) as store:
        assert (store.kept("things").get("key"), store.cache("things").get("key")) == (
            "fetched",
            None,
        )
    assert not list((tmp_path / "cache").iterdir())


def test_a_newer_store_is_refused_by_name(tmp_path):
    (tmp_path / "yieldcast-store.json").write_text('{"format": 2}')
    with pytest.raises(StoreError, match="store of format 2"), Store(tmp_path):
        pass


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(OSError), atomic(tmp_path / "a.csv") as draft:
        draft.write_text("half")
        raise OSError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Øvre jorde 2", "Øvre jorde 2"),
        ("../x", "_x"),
        ("a\\b:c", "a_b_c"),
        ("nul", "_nul"),
        ("..", "_"),
    ],
)
def test_users_text_makes_one_safe_file_name(text, name):
    assert safe_name(text) == name
