import datetime as dt

import pytest
import shapely

from yieldcast.core.errors import InputError
from yieldcast.core.fields import Field
from yieldcast.core.journal import collecting
from yieldcast.core.seasons import Calendar
from yieldcast.harvest.labelling import label_fields, load_declarations
from yieldcast.harvest.labels import read_declarations, read_labels

SQUARE = shapely.box(11, 48, 11.001, 48.001)


@pytest.fixture
def table(tmp_path):
    def write(*lines):
        (tmp_path / "table.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "table.csv"

    return write


def labelled(path, *fields, as_of=dt.date(2024, 7, 1)):
    found = label_fields(path, fields, Calendar(), as_of, 48)
    return [(field.farm, field.name, field.season, field.crop) for field in found]


def test_labels_keep_names_as_text(table):
    labels = read_labels(table("Field;Crop;Fold", "007;Blé tendre;1", "7;Maïs;"))
    assert labels[["field", "crop"]].to_numpy().tolist() == [["007", "Blé tendre"], ["7", "Maïs"]]
    assert labels["fold"].fillna("none").tolist() == ["1", "none"]
    assert labels["season"].isna().all()


@pytest.mark.parametrize(
    ("header", "hectares"), [("area_ha", 10), ("Area (daa)", 1), ("area_ac", 4.0469)]
)
def test_declared_areas_become_hectares_and_add_up(table, header, hectares):
    rows = ["a,2024,Oats,4", "a,2024,oats,6", "a,2024,rye,0", "b,2024,OATS,"]
    declared = read_declarations(table(f"farm,year,crop,{header}", *rows))
    assert declared[["farm", "crop"]].to_numpy().tolist() == [["a", "Oats"], ["b", "Oats"]]
    assert declared["area_ha"].tolist() == pytest.approx(
        [hectares, float("nan")], 1e-4, nan_ok=True
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["farm,season,crop,area", "a,2024,rye,4"], "area_ha"),
        (
            ["farm,season,crop,area_ha", "a,2024,rye,4", "a,2024,oats,-1"],
            "line 3: it has a negative",
        ),
        (["farm,season,crop", "a,24,rye"], "'24' is not a season"),
        (["farm,season,crop", "a,2024,rye", ",2024,oats"], "no farm"),
        (["farm,crop", "a,rye"], "season"),
    ],
)
def test_unusable_declarations_name_the_fault(table, lines, message):
    with pytest.raises(InputError, match=message):
        read_declarations(table(*lines))


def test_a_label_gives_a_field_its_farm_and_a_copy_for_its_season(table):
    path = table("field,farm,season,crop", "north,Ash,2023,rye", "NORTH,Ash,2024,oats")
    assert labelled(path, Field("North", SQUARE)) == [
        ("Ash", "North", None, None),
        ("Ash", "North", 2023, "rye"),
        ("Ash", "North", 2024, "oats"),
    ]


def test_labels_are_known_from_the_start_of_their_crops_season(table):
    path, field = table("field,season,crop", "a,2024,maize"), Field("a", SQUARE)
    assert len(labelled(path, field, as_of=dt.date(2024, 3, 31))) == 1
    assert labelled(path, field, as_of=dt.date(2024, 4, 1))[-1] == ("", "a", 2024, "maize")


def test_half_a_declaration_is_never_used(table):
    path = table("farm,season,crop", "a,2024,wheat", "a,2024,maize", "b,2024,wheat")
    with collecting() as notices:
        known = load_declarations(path, Calendar(), dt.date(2024, 3, 1), 48)
    assert [notice.subject for notice in notices] == ["maize"]
    assert known["farm"].tolist() == ["b"]


def test_namesakes_are_told_apart_by_farm_or_refused(table):
    fields = Field("Top", SQUARE, "Ash"), Field("Top", SQUARE, "Elm")
    crops = [row[3] for row in labelled(table("farm,field,crop", "elm,Top,rye"), *fields)]
    assert crops == [None, "rye"]
    with pytest.raises(InputError, match="2 fields are called 'Top'"):
        labelled(table("field,crop", "Top,rye"), *fields)


def test_numbers_saved_with_a_point_match_and_placeholders_are_no_crop(table):
    path = table("field,crop", "12.0,rye", "13.0,N/A")
    assert [row[3] for row in labelled(path, Field("12", SQUARE), Field("13", SQUARE))] == [
        "rye",
        None,
    ]


def test_labels_that_miss_are_reported(table):
    with collecting() as notices:
        labelled(table("field,crop", "a,rye", "b,oats"), Field("a", SQUARE))
    assert "'b'" in notices[0].message
    with pytest.raises(InputError, match="names no field"):
        labelled(table("field,crop", "b,oats"), Field("a", SQUARE))


def test_a_label_with_no_season_must_fit_only_one(table):
    with pytest.raises(InputError, match="rye and oats"):
        labelled(table("field,crop", "a,rye", "a,oats"), Field("a", SQUARE))
    seasons = Field("a", SQUARE, season=2023), Field("a", SQUARE, season=2024)
    with pytest.raises(InputError, match="which season"):
        labelled(table("field,crop", "a,rye"), *seasons)
