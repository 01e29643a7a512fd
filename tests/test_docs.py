import re
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import yieldcast
from yieldcast.core.flags import Flag
from yieldcast.core.settings.project import Project
from yieldcast.simulate.truth import Truth

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """One folder for all the guides, so that the demo is written and run once."""
    return tmp_path_factory.mktemp("desk")


def test_the_agronomists_commands_run(desk, command, monkeypatch):
    monkeypatch.chdir(desk)
    (session,) = blocks(ROOT / "docs" / "guide-agronomist.md", "console")
    for line in session.splitlines():
        ran = command(*shlex.split(line)[2:])
        assert ran.returncode == 0, ran.stderr
    made = ("ash.tif", "ash.png", "ash.gpkg", "client/2024-06-01/report.html")
    assert all((desk / name).stat().st_size for name in made)
    assert "imulated" in (desk / "yieldcast-demo/out/2024-06-01/report.html").read_text("utf-8")


@pytest.mark.parametrize(("guide", "printed"), [("researcher", "EPSG:326"), ("co-op", "total_t")])
def test_the_guides_python_runs(desk, monkeypatch, capsys, guide, printed):
    monkeypatch.chdir(desk)
    exec("\n".join(blocks(ROOT / "docs" / f"guide-{guide}.md", "python")), {})
    assert printed in capsys.readouterr().out


def test_every_project_file_in_the_docs_is_valid():
    examples = [text for page in PAGES for text in blocks(page, "toml")]
    assert len(examples) > 5
    for text in examples:
        Project.model_validate(tomllib.loads(text))


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                slugs = {re.sub(r"[^\w\- ]", "", h).lower().replace(" ", "-") for h in headings}
                assert anchor in slugs, f"{page.name} links to {target}#{anchor}"
    assert all(f"docs/{page.name}" in PAGES[0].read_text("utf-8") for page in PAGES[1:])


def test_every_flag_is_explained_as_the_report_explains_it():
    page = (ROOT / "docs" / "outputs.md").read_text("utf-8")
    assert all(f"| `{flag.value}` | {flag.meaning} |" in page for flag in Flag)


def test_on_the_demo_the_explanations_find_the_planted_drivers(desk):
    result, truth = yieldcast.demo(desk / "yieldcast-demo"), Truth(desk / "yieldcast-demo")
    planted = truth.fields.query("season == 2024").set_index("field").loc[result.fields["field"]]
    shares = result.contributions.div(result.details["usual"], axis=0).set_axis(planted.index)
    canopy = shares.filter(like="@").sum(axis=1)
    assert canopy.corr(planted["fertility"] + planted["management"] + planted["water"]) > 0.7
    assert shares.filter(like="history").sum(axis=1).corr(planted["fertility"]) > 0.4
    within = {"fertility": [], "unseen": []}
    for row, name in result.fields["field"].items():
        layers = result.layers(row)
        pattern = pd.Series(layers.bands["yield"].ravel())
        for driver, found in within.items():
            found.append(
                pattern.corr(pd.Series(truth.map(name, 2024, layers.grid, driver).ravel()))
            )
    assert pd.DataFrame(within).mean().to_dict() == {
        "fertility": pytest.approx(0.75, abs=0.25),
        "unseen": pytest.approx(0, abs=0.2),
    }
