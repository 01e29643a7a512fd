import datetime as dt

import pytest

from support.logs import flag_agreement
from yieldcast.api.clean import clean
from yieldcast.core.boundaries import read_fields
from yieldcast.core.errors import InputError
from yieldcast.core.settings.project import read_project
from yieldcast.core.store import Store
from yieldcast.harvest.project import load_harvests

MEDIANS = {
    "deere-soy-2016.zip": (5.35, {}),
    "deere-metric-soy-2020.zip": (2.89, {}),
    "deere-polygons-simulated.zip": (9.22, {}),
    "case-wheat-2018.zip": (3.72, {}),
    "flagged-wheat-2014.zip": (3.00, {"unit": "bu/ac"}),
    "flagged-wheat-2016.zip": (2.26, {"unit": "bu/ac"}),
    "agleader-soy.zip": (3.66, {}),
    "sms-metric-latin1.csv": (1.74, {}),
    "sms-corn-2017-gpkg.zip": (14.51, {}),
    "isoxml-claas-2023.zip": (9.13, {}),
    "isoxml-forage.zip": (35.9, {}),
    "xyz-barley-utm.txt": (3.43, {"unit": "t/ha", "crs": "EPSG:32720"}),
}


@pytest.mark.parametrize("name", MEDIANS)
def test_each_file_gives_its_median(real_data, name):
    median, options = MEDIANS[name]
    records = clean(real_data / "monitors" / name, **options).records
    assert records["raw_t_ha"].median() == pytest.approx(median, rel=0.005)
    if "clean" in records["file"][0]:
        assert (records["removed"] != "").mean() < 0.06


def test_the_closed_format_says_how_to_export(real_data):
    with pytest.raises(InputError, match=r"John Deere.*Operations Center.*shapefile"):
        clean(real_data / "monitors" / "deere-native-card.zip")


@pytest.mark.parametrize("year", [2014, 2016])
def test_the_default_agrees_with_a_desktop_tools_flags(real_data, year):
    flagged, rest = flag_agreement(real_data / "monitors" / f"flagged-wheat-{year}.zip")
    assert flagged >= 0.9 and rest <= 0.12


def test_every_bavarian_log_is_a_finished_harvest(real_data, tmp_path):
    project = read_project(real_data / "bavaria")
    with Store(tmp_path) as store:
        fields, as_of = read_fields(project.fields), dt.date(2018, 8, 1)
        harvests = load_harvests(project.harvest, fields, project.seasons(), store, as_of)
    assert [(len(h.files), h.being_cut) for h in harvests] == [(1, False)] * 24
