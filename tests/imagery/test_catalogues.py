import contextlib
import datetime as dt
import json
import logging
import pickle
import subprocess
import sys
import threading
import time
from unittest import mock

import numpy as np
import pytest
import tifffile

from support.damage import with_one_fault
from support.imagery import (
    DAY,
    FAR_FIELD,
    FIELD,
    LEFT,
    Frame,
    assert_true_to_ground,
    load,
    write_project,
)  # fmt: skip
from support.imagery_service import FEW, Service
from support.server import Reply, Server, hurry
from yieldcast.core import http
from yieldcast.core.errors import InputError, ServiceError
from yieldcast.core.seasons import Window
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.core.store import Store
from yieldcast.imagery import catalogue
from yieldcast.imagery.access import Access
from yieldcast.imagery.recognising import Imagery, recognise
from yieldcast.imagery.series import BANDS

JUNE = Window(DAY, dt.date(2023, 6, 30))
LATER = dt.date(2023, 6, 11)


@pytest.fixture
def server(monkeypatch):
    hurry(monkeypatch)
    with Server() as server:
        yield server


@pytest.fixture
def service(server, tmp_path):
    return Service(server, tmp_path / "files")


@pytest.fixture
def run(service, tmp_path):
    def run(source="earth-search", **options):
        options = {"url": service.url, "window": JUNE, "as_of": JUNE.end} | options
        return load(source, tmp_path / "store", **options)

    return run


def scenes_read(server):
    return {request.path.split("/")[2] for request in server.asked("/eodata/")}


def stored_bytes(store):
    shelves = [Store(store).kept(name) for name in ("searches", "clips")]
    return repr([(key, shelf.get(key)) for shelf in shelves for key in shelf.names()])


@pytest.mark.parametrize(
    "scene",
    [
        {"style": "c1", "bands": BANDS},
        {"style": "legacy", "flag": True, "added": 0},
        {"style": "legacy", "flag": False, "baseline": "03.01", "added": 0},
        {"style": "legacy", "flag": False, "added": 0},
        {"style": "legacy", "flag": False, "added": 1000},
        {"style": "planetary-computer", "nbits": 15, "predictor": 1},
        {"style": "planetary-computer", "baseline": "02.12", "added": 0},
        {"style": "planetary-computer", "crs": None, "transform": None},
        {"style": "c1", "tiled": False, "compress": "lzw", "tags": {"AREA_OR_POINT": "Point"}},
        {"style": "c1", "scale": 1e-4, "offset": -0.1, "bigtiff": "YES", "compress": "zstd"},
    ],
    ids=lambda scene: ",".join(map(str, scene.values()))[:50],
)
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_every_provider_and_baseline_gives_the_same_ground(service, run, scene):
    service.add(**scene)
    loaded = run()
    assert loaded.notices == ""
    assert_true_to_ground(loaded.series, bands=scene.get("bands", FEW))


@pytest.mark.parametrize("files", [{"scale": 1e-4, "offset": -0.1}, {"added": 0}], ids=str)
def test_an_item_that_states_nothing_leaves_it_to_the_files(service, run, files):
    item = service.add(style="planetary-computer", **files)
    item["properties"] = {"datetime": item["properties"]["datetime"]}
    assert_true_to_ground(run().series, bands=FEW)


def test_an_offset_that_nothing_settles_drops_the_scene(service, run):
    def bare_soil(band, numbers):
        return numbers if band == "SCL" else np.full_like(numbers, 2000)

    service.add(style="legacy", flag=False, edit=bare_soil)
    for loaded in (run(), run()):
        assert loaded.days == []
        assert "1000 that ESA adds" in loaded.notices


def test_collections_are_merged_and_each_pass_read_once(server, service, run):
    service.page = 2
    service.add(style="legacy", flag=True, added=0)
    best = service.add(style="c1")
    service.add(style="c1", tile="32UQU")
    service.add(LATER, "legacy", "02.14", flag=False, added=0)
    newest = service.add(LATER, "legacy", "05.00", flag=True, added=0)
    loaded = run()
    assert loaded.days == [DAY, LATER]
    assert scenes_read(server) == {best["id"], newest["id"]}
    assert_true_to_ground(loaded.series, bands=FEW)


def test_a_field_across_tiles_and_zones_is_joined(service, run):
    def cut_by_swath(band, numbers):
        numbers[:, len(numbers) * 260 // 1280 :] = 0
        return numbers

    service.add(edit=cut_by_swath)
    service.add(tile="33UUP", frame=Frame.in_system(32633, 10))
    loaded = run()
    assert loaded.days == [DAY]
    # At the swath's edge a 20 m pixel has one neighbour fewer.
    assert_true_to_ground(loaded.series, bands=FEW, tolerance=6e-4)


def test_no_band_is_fetched_under_cloud_and_only_touched_blocks_elsewhere(server, service, run):
    def noisy(band, numbers):
        noise = np.random.default_rng(0).integers(0, 2000, numbers.shape, "uint16")
        return numbers if band == "SCL" else numbers + noise

    overcast = service.add(cloud=lambda east, south: east > 0)
    broken = service.add(LATER, cloud=lambda east, south: south > 700, edit=noisy)
    loaded = run(others=[FAR_FIELD])
    assert loaded.days == [DAY, LATER]
    assert loaded.series.days.tolist() == [LATER]
    assert {request.path[-7:] for request in server.asked(overcast["id"])} == {"SCL.tif"}
    with tifffile.TiffFile(service.folder / broken["id"] / "B04.tif") as file:
        start, length = file.pages[0].dataoffsets[0], file.pages[0].databytecounts[0]
    spans = [request.span for request in server.asked(f"{broken['id']}/B04")]
    header_pages = [span for span in spans if span[1] - span[0] == 16 << 10]
    assert sorted(spans) == sorted([*set(header_pages), (start, start + length)])


def test_a_rerun_fetches_only_what_is_new(server, service, run):
    service.add()
    key = run().key
    server.log.clear()
    assert run().key == key
    assert not server.asked("/eodata/")
    new = service.add(LATER)
    assert run().days == [DAY, LATER]
    assert scenes_read(server) == {new["id"]}
    assert run(as_of=LATER - dt.timedelta(days=1)).key == key
    server.log.clear()
    assert len(run(as_of=dt.date(2023, 12, 1)).days) == 2
    assert not server.log


def test_a_scene_published_late_is_found_by_searches_that_grow_rarer(
    server, service, run, monkeypatch
):
    def run_on(days_after_the_quarter):
        today = JUNE.end + dt.timedelta(days=days_after_the_quarter)
        monkeypatch.setattr(catalogue, "_today", lambda: today)
        server.log.clear()
        return run(as_of=today)

    service.add()
    run_on(20)
    service.add(LATER)
    assert run_on(39).days == [DAY]
    assert run_on(40).days == [DAY, LATER]
    searched = [bool(run_on(days) and server.log) for days in (79, 80, 1000, 1089, 1090)]
    assert searched == [False, True, True, False, True]
    server.close()
    offline = run_on(2000)
    assert offline.days == [DAY, LATER]
    assert "could not be searched" in offline.notices
    assert "may lack scenes" not in offline.notices


def test_an_empty_page_does_not_end_a_search(server, service, run):
    service.add()

    def filtered(request):
        if "next" in request.json:
            return service._search(request)
        link = {"rel": "next", "href": "search", "method": "post", "merge": True}
        return {"features": [], "links": [link | {"body": {"next": 0}}]}

    server.route("/v1/search", filtered)
    assert run().days == [DAY]


def test_a_damaged_reply_gives_usable_scenes_or_an_error(service, monkeypatch):
    item = service.add(bands=["B04"])
    link = {"rel": "next", "href": "more", "method": "GET", "merge": True, "body": {"next": 1}}
    settings = ImagerySettings(source="cdse", url=service.url)
    monkeypatch.setattr(http.Client, "get_json", lambda *_: {"features": []})
    shelf = mock.Mock(get=lambda _: None, names=lambda _: [])
    usable = 0
    for page in with_one_fault({"features": [item], "links": [link]}):
        monkeypatch.setattr(http.Client, "post_json", lambda *_, page=page: page)
        search = catalogue.Catalogue(settings, shelf, JUNE.end)
        with contextlib.suppress(InputError, ServiceError):
            for scene in search.scenes([(FIELD.geometry.bounds, JUNE)]):
                usable += 1
                layers = set(scene.layers.values())
                assert np.isfinite([n for layer in layers for n in layer.encoding if n]).all()
    assert usable > 100


def test_a_project_cannot_send_the_subscription_key_to_a_host_of_its_choice(
    server, service, run, monkeypatch
):
    monkeypatch.setenv("PC_SDK_SUBSCRIPTION_KEY", "mine")
    service.add(style="planetary-computer")
    token_url = service.require_tokens()
    run("planetary-computer", token_url=token_url)
    monkeypatch.setattr(http, "_THIS_MACHINE", ())
    run("planetary-computer", token_url=token_url, field=FAR_FIELD)
    sent = [request.headers["Ocp-Apim-Subscription-Key"] for request in server.asked("/token")]
    assert sent == ["mine", None]


@pytest.mark.parametrize("fault", [429, 503, "html", "stall", "cut", "drop"])
def test_passing_faults_are_retried(server, service, run, fault):
    service.add()
    server.fail("B04", None, fault)
    if fault != "stall":
        server.fail("search", fault, fault)
        server.fail("SCL", fault, None, fault)
    loaded = run()
    assert loaded.notices == ""
    assert_true_to_ground(loaded.series, bands=FEW)


@pytest.mark.parametrize("file", ["SCL", "B08"])
@pytest.mark.parametrize(
    "fault", [404, 403, 429, 503, "html", "cut", Reply(b"not a picture")], ids=str
)
def test_a_failed_scene_is_reported_and_tried_again(server, service, run, file, fault):
    failing = service.add()
    service.add(LATER)
    server.fail(f"{failing['id']}/{file}", None, fault, forever=True)
    loaded = run()
    assert loaded.days == [LATER]
    assert f"{failing['id']}: not read" in loaded.notices
    assert len(server.asked(f"{failing['id']}/{file}")) <= 5

    server.mend()
    server.log.clear()
    mended = run()
    assert (mended.days, mended.notices) == ([DAY, LATER], "")
    assert scenes_read(server) == {failing["id"]}
    assert_true_to_ground(mended.series, bands=FEW)


def test_another_copy_stands_in_for_a_missing_file(service, run):
    (service.folder / service.add()["id"] / "B04.tif").unlink()
    service.add(style="legacy", flag=True, added=0)
    loaded = run()
    assert "404" in loaded.notices
    assert_true_to_ground(loaded.series, bands=FEW)


def test_with_the_network_down_it_runs_on_the_store_and_says_how_old(server, service, run):
    service.add()
    before = run(as_of=LATER)
    server.close()
    after = run(others=[FAR_FIELD])
    assert after.key == before.key
    assert "The last 19 days, after 2023-06-11, may lack scenes" in after.notices
    assert "lacks scenes of 1 days from 2023-06-01" in after.notices


def test_with_no_network_and_no_store_it_stops(server, run):
    server.close()
    with pytest.raises(ServiceError, match="could not be searched"):
        run()


@pytest.mark.parametrize("tokens", [{"uses": 6}, {"lasting": dt.timedelta(seconds=30)}], ids=str)
def test_planetary_computer_tokens_are_renewed_and_kept_secret(
    service, run, tmp_path, caplog, tokens
):
    caplog.set_level(logging.INFO)
    service.add(style="planetary-computer")
    loaded = run("planetary-computer", token_url=service.require_tokens(**tokens))
    assert_true_to_ground(loaded.series, bands=FEW)
    assert len(service.tokens) > 1
    assert "secret" not in caplog.text + stored_bytes(tmp_path / "store").replace(str(tmp_path), "")


def test_tokens_that_never_work_end_in_a_notice(server, service, run):
    service.add(style="planetary-computer")
    loaded = run("planetary-computer", token_url=service.require_tokens(uses=0))
    assert "403" in loaded.notices
    assert "secret" not in loaded.notices
    assert len(server.asked("/eodata/")) == 3


def test_signed_links_are_used_but_not_stored(service, run, tmp_path):
    for asset in service.add()["assets"].values():
        asset["href"] += "?sig=secret0"
    service.require_tokens()
    service.server.route(
        "/eodata/", lambda r: service.folder / r.path[8:] if r.query else Reply(status=403)
    )
    for field in (FIELD, FAR_FIELD):
        assert_true_to_ground(run(field=field, as_of=dt.date(2024, 1, 1)).series, field, FEW)
    assert "secret" not in stored_bytes(tmp_path / "store")


def test_copernicus_data_space(server, service, run, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "rasterio")
    item = service.add(style="cdse")
    monkeypatch.delenv("CDSE_S3_ACCESS_KEY", raising=False)
    with pytest.raises(InputError, match="CDSE_S3_ACCESS_KEY"):
        run("cdse", s3_url=server.url)

    monkeypatch.setenv("CDSE_S3_ACCESS_KEY", "my-access")
    monkeypatch.setenv("CDSE_S3_SECRET_KEY", "my-secret")
    for fault in (404, 503, "cut"):
        server.fail("B04", fault, forever=True)
        failed = run("cdse", s3_url=server.url)
        assert failed.days == []
        assert f"{item['id']}: not read" in failed.notices
        server.mend()
    assert_true_to_ground(run("cdse", s3_url=server.url).series, bands=FEW)
    assert all(
        "Credential=my-access/" in r.headers["Authorization"] for r in server.asked("/eodata/")
    )
    exposed = caplog.text + failed.notices + stored_bytes(tmp_path / "store")
    assert "my-secret" not in exposed
    assert "my-access" not in exposed


def test_any_stac_api_even_without_post_or_one_of_the_usual_collections(server, service, run):
    service.add(style="planetary-computer")
    service.add(LATER)["collection"] = "ours"

    def picky(request):
        if request.method == "POST" and "next" not in request.json:
            return Reply(status=405)
        return Reply(status=404) if "c1" in str(request.query) else service._search(request)

    server.route("/v1/search", picky)
    assert run(service.url, url=None).days == [DAY]
    assert run(service.url, url=None, collections="ours").days == [LATER]


def test_endless_or_foreign_replies_are_errors(server, service, run):
    link = {"rel": "next", "href": f"{service.url}/search"}
    for reply, cause in (({"features": [{}], "links": [link]}, "never end"), ([], "not a list")):
        server.route("/v1/search", reply)
        with pytest.raises(ServiceError, match=cause):
            run()


def test_item_collection_file_with_local_links(service, tmp_path):
    for item in (service.add(), service.add(LATER)):
        for asset in item["assets"].values():
            asset["href"] = asset["href"].partition("/eodata/")[2]
    path = service.folder / "items.json"
    broken = {
        "id": "broken",
        "properties": {"datetime": "2023-06-20T00:00:00Z"},
        "assets": {"B04": {}},
    }
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [*service.items, broken]}))
    assert recognise(path) == Imagery("catalogue")
    loaded = load(path, tmp_path / "store")
    assert_true_to_ground(loaded.series, bands=FEW)
    assert "broken: left out" in loaded.notices
    assert load(path, tmp_path / "store", as_of=LATER).notices == ""
    service.add(LATER, added=1100)
    assert load(path, tmp_path / "store").key != loaded.key


def test_level_1c_items_are_refused_by_name(service, run):
    item = service.add()
    item["properties"]["s2:product_uri"] = item["properties"]["s2:product_uri"].replace(
        "L2A", "L1C"
    )
    with pytest.raises(InputError, match="Level-1C"):
        run()


def test_access_can_be_sent_to_a_worker():
    with Access(ImagerySettings()) as access, pickle.loads(pickle.dumps(access)) as copy:
        assert copy.together([lambda: LEFT]) == [LEFT]


def test_killed_halfway_the_next_run_fetches_only_the_rest(server, service, run, tmp_path):
    items = [service.add(DAY + dt.timedelta(days=day), bands=["B04"]) for day in range(6)]
    first, rest = ({item["id"] for item in half} for half in (items[:3], items[3:]))
    released = threading.Event()

    def hold_the_rest(request):
        if request.path.split("/")[2] in rest:
            released.wait(60)
        return service.folder / request.path.removeprefix("/eodata/")

    server.route("/eodata/", hold_the_rest)
    project = write_project(tmp_path / "project", url=service.url)
    options = ["-o", tmp_path / "x.csv", "--from", str(DAY), "--to", str(JUNE.end)]
    with subprocess.Popen(
        [sys.executable, "-m", "yieldcast", "extract", project, *options]
    ) as process:
        clips, deadline = project / "out" / "store" / "clips", time.monotonic() + 60
        while time.monotonic() < deadline and process.poll() is None:
            if sum(index.stat().st_size > 0 for index in clips.glob("*.index")) == len(first):
                break
            time.sleep(0.02)
        process.kill()
    released.set()
    server.log.clear()
    resumed = load("earth-search", project / "out" / "store", window=JUNE, url=service.url)
    assert len(resumed.days) == 6
    assert scenes_read(server) == rest
    assert not (tmp_path / "x.csv").exists()
