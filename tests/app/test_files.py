"""Who may use the app, what it takes in, and the project that it writes."""

import io
import json
import socket
import zipfile

import pytest

from support.app import running_app, upload, wait_for
from support.pages import Page
from yieldcast.app import uploads
from yieldcast.app.server import listen
from yieldcast.core.settings.project import read_project

SQUARE = [[[11, 48], [11.002, 48], [11.002, 48.002], [11, 48.002], [11, 48]]]
BOUNDARY = json.dumps(
    {
        "type": "Feature",
        "properties": {"name": "Top", "crop": "wheat"},
        "geometry": {"type": "Polygon", "coordinates": SQUARE},
    }
)
RECORDS = "field,season,crop,yield\nTop,2022,wheat,71\nTop,2023,wheat,65\n"


@pytest.fixture
def project(tmp_path):
    return tmp_path / "deep" / "project"


@pytest.fixture
def app(project):
    with running_app(project) as client:
        yield client


def files_under(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_it_listens_on_loopback_only():
    with listen(0) as listener:
        assert (listener.family, listener.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")


def test_a_port_in_use_is_a_clear_error(command, project):
    with listen(0) as taken:
        ended = command("serve", project, "--no-browser", "--port", taken.getsockname()[1])
    assert ended.returncode == 2
    assert "Give another --port" in ended.stderr


def test_other_hosts_and_origins_are_refused(app, project):
    port = app.base_url.port
    for headers in (
        {"Host": "other.example"},
        {"Host": f"127.0.0.1.other.example:{port}"},
        {"Origin": "https://other.example"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ):
        assert app.get("/files", headers=headers).status_code == 403
        assert app.put("/files/upload?name=a.csv", headers=headers).status_code == 403
    assert not project.exists()
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert "script-src 'self'" in app.get("/files", headers=own).headers["Content-Security-Policy"]


def test_before_any_file_each_page_says_what_to_do(app, project):
    assert "Start from the demo" in app.get("/").text
    assert "Go to your files" in app.get("/run").text
    for path in ("/fields", "/field/0", "/trust", "/zones", "/downloads"):
        assert "No forecast yet" in app.get(path).text
    assert app.get("/nowhere").status_code == 404
    assert app.post("/run/start").status_code == 400
    assert not project.exists()


def test_uploads_stay_in_their_folder(app, tmp_path):
    for name in ("../a.csv", "/b.csv", "..\\..\\c.csv", "C:\\d.csv", "../yieldcast.toml", "nul"):
        assert upload(app, name, "x").status_code == 204
    assert upload(app, "../..", "x").status_code == 400
    kept = ["C_/d.csv", "_nul", "a.csv", "b.csv", "c.csv", "yieldcast.toml"]
    assert files_under(tmp_path) == [f"deep/project/files/{name}" for name in kept]


def test_an_upload_does_not_follow_a_link_out(app, project, tmp_path):
    (project / "files").mkdir(parents=True)
    (project / "files" / "away").symlink_to(tmp_path, target_is_directory=True)
    assert upload(app, "away/a.csv", "x").status_code == 400
    assert not (tmp_path / "a.csv").exists()


def test_so_do_the_paths_in_an_archive(app, tmp_path):
    upload(app, "stick.zip", zipped({"../../../a.csv": "x", "/b.csv": "x", "c/d.csv": "x"}))
    app.post("/files/unpack", data={"file": "files/stick.zip"})
    kept = [name for name in files_under(tmp_path) if name.endswith((".csv", ".zip"))]
    assert kept == [f"deep/project/files/stick/{name}" for name in ("a.csv", "b.csv", "c/d.csv")]


def test_the_limit_is_stated_and_kept(app, project, monkeypatch):
    assert "Up to 2 GB a file" in app.get("/files").text
    monkeypatch.setattr(uploads, "MAX_BYTES", 1000)
    assert upload(app, "told.csv", b"x" * 1001).status_code == 413
    assert upload(app, "untold.csv", iter([b"x" * 600] * 2)).status_code == 413
    assert files_under(project) == []


def test_an_archive_is_unpacked_whole_or_left_as_it_is(app, project):
    upload(app, "stick.zip", zipped({"a.csv": "x", "old.zip": zipped({"b.csv": "y"})}))
    upload(app, "torn.zip", zipped({"a.csv": "x", "old.zip": b"PK"}))
    app.post("/files/unpack", data={"file": "files/stick.zip"})
    assert "cannot be unpacked" in app.post("/files/unpack", data={"file": "files/torn.zip"}).text
    assert files_under(project / "files") == ["stick/a.csv", "stick/old/b.csv", "torn.zip"]
    assert (project / "files/stick/old/b.csv").read_text() == "y"


def test_a_different_file_of_the_same_name_is_replaced_only_when_asked(app, project):
    statuses = [upload(app, "a.csv", text).status_code for text in ("one", "one", "two")]
    assert statuses == [204, 204, 409]
    assert (project / "files" / "a.csv").read_text() == "one"
    upload(app, "a.csv", "two", replace="")
    assert (project / "files" / "a.csv").read_text() == "two"


def test_a_question_stops_a_run_and_its_answer_is_kept(project):
    with running_app(project) as app:
        upload(app, "weighed.csv", RECORDS)
        assert "needs an answer" in app.get("/files").text
        assert "Answer the question about weighed.csv" in app.post("/run/start").text
        app.post("/files/answers", data={"file": "files/weighed.csv", "answer:unit": "dt/ha"})
    with running_app(project) as app:
        assert "needs an answer" not in app.get("/files").text
    assert read_project(project).harvest.records[0].unit == "dt/ha"


def test_the_user_says_where_imagery_comes_from_and_is_told_what_goes_online(app, project):
    upload(app, "fields.geojson", BOUNDARY)
    assert "It asks earth-search for imagery" in app.get("/run").text
    assert (
        "No imagery is among the files"
        in app.post("/files/sources", data={"imagery": "files"}).text
    )
    chosen = app.post("/files/sources", data={"imagery": "none", "name": 'The "Top" farm'})
    assert "uses only the project's own files" in Page(chosen.text).text
    assert (read_project(project).imagery, read_project(project).title) == (None, 'The "Top" farm')
    app.post("/files/sources", data={"weather": "nasa-power"})
    assert read_project(project).weather.source == "nasa-power"
    assert app.post("/files/sources", data={"weather": "elsewhere"}).status_code == 400


def test_a_project_file_edited_by_hand_is_never_overwritten(app, project):
    upload(app, "fields.geojson", BOUNDARY)
    app.post("/files/sources", data={"imagery": "none"})
    file = project / "yieldcast.toml"
    edited = f"{file.read_text()}\n[forecast]\ninterval = 0.8\n"
    file.write_text(edited)
    assert "runs as it stands" in app.get("/files").text
    assert upload(app, "weighed.csv", RECORDS).status_code == 400
    assert file.read_text() == edited
    assert "How each file was read" in app.post("/files/adopt").text
    assert [old.read_text() for old in project.glob("yieldcast-old-*.toml")] == [edited]


def test_a_run_that_fails_says_why(app, project):
    project.mkdir(parents=True)
    (project / "yieldcast.toml").write_text('[fields]\npath = "lost.geojson"')
    app.post("/run/start", data={"as_of": "2024-06-01"})
    wait_for(lambda: not app.session.run.busy)
    text = Page(app.get("/").text).text
    assert "The run stopped." in text
    assert "lost.geojson" in text


def test_the_demo_is_kept_apart_from_the_user_s_files(app, project):
    assert "Simulated data." in app.post("/demo/start").text
    wait_for(lambda: app.session.run.stages)
    assert "Go on with the demo" in app.post("/run/cancel").text
    assert "Start with your fields" in app.post("/demo/leave").text
    assert [path.name for path in project.iterdir()] == ["out"]
