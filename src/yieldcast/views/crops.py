"""A crop map as files. They all start with "crops", since a forecast shares their folder."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from yieldcast.core.files import write_bytes
from yieldcast.tasks.crops.result import CropMap
from yieldcast.views.exports import csv_bytes, write_geopackage
from yieldcast.views.pages import render_page
from yieldcast.views.style import PALETTE

_COLOURS = (*PALETTE, "#7b3fa0", "#9bb51e", "#b2182b", "#1b4d3e")
_DEGREE_M = 111_320
_APART_M = 3000
"""Fields farther than this from all others are drawn on a map of their own."""
_MOST_MAPS, _MOST_FIELDS, _MOST_ROWS = 8, 5000, 40
_DOUBTFUL = 0.7


def write_crop_map(crop_map: CropMap, folder: Path) -> None:
    """crops.csv is removed first and written last: where it stands, the others are whole."""
    skill = crop_map.skill
    confusion = skill and skill.confusion
    tables = {
        "crops-confusion.csv": None if confusion is None else _with_true_crops(confusion),
        "crops-attention.csv": crop_map.attention,
        "crops-disagreements.csv": crop_map.disagreements if crop_map.has_declarations else None,
        "crops.csv": crop_map.table,
    }
    report = _report(crop_map)
    for name in reversed(tables):
        (folder / name).unlink(missing_ok=True)
    write_geopackage(crop_map.fields, folder / "crops.gpkg", "crops")
    write_bytes(folder / "crops-skill.json", json.dumps(_scores(crop_map), indent=2).encode())
    write_bytes(folder / "crops-report.html", report.encode())
    for name, table in tables.items():
        if table is not None:
            write_bytes(folder / name, csv_bytes(table.round(6)))


def _with_true_crops(confusion: pd.DataFrame) -> pd.DataFrame:
    return confusion.reset_index(names="true crop", allow_duplicates=True)


def _scores(crop_map: CropMap) -> dict[str, Any]:
    facts = {"as_of": str(crop_map.as_of), "simulated": crop_map.simulated, "crops": crop_map.crops}
    skill = crop_map.skill
    if skill is None:
        return facts | crop_map.method | {"held_out": None}
    return {
        **facts,
        **crop_map.method,
        "held_out": skill.held_out,
        "folds": skill.folds,
        "fields": skill.fields,
        **skill.scores.loc["classifier"],
        "commonest_crop": skill.scores.loc["commonest crop"].to_dict(),
        "confusion": None if skill.confusion is None else skill.confusion.to_numpy().tolist(),
        "reliability": None if skill.reliability is None else skill.reliability.to_dict("records"),
    }


def _report(crop_map: CropMap) -> str:
    season = crop_map.fields["season"].max()
    fields = crop_map.fields[crop_map.fields["season"] == season]
    colours = {crop: _COLOURS[n % len(_COLOURS)] for n, crop in enumerate(crop_map.crops)}
    totals = fields.groupby("crop")["area_ha"].agg(["size", "sum"]).sort_values("sum")[::-1]
    maps = _maps(fields)
    return render_page(
        "crops.html.j2",
        title=crop_map.title,
        simulated=crop_map.simulated,
        result=crop_map,
        season=season,
        count=len(fields),
        colours=colours,
        totals=totals,
        maps=maps,
        undrawn=len(fields) - sum(len(drawn["shapes"]) for drawn in maps),
        doubtful=fields[fields["probability"] < _DOUBTFUL].sort_values("probability"),
        doubtful_below=_DOUBTFUL,
        attended=_attended(crop_map.attention),
        most=_MOST_ROWS,
    )


def _attended(attention: pd.DataFrame | None) -> pd.DataFrame | None:
    """For each declared crop of the latest season, the field that draws the most attention."""
    if attention is None:
        return None
    latest = attention[attention["declared"] & (attention["season"] == attention["season"].max())]
    return latest.loc[latest.groupby(["farm", "crop"])["attention"].idxmax()]


def _maps(fields: pd.DataFrame) -> list[dict[str, Any]]:
    """One for each cluster of fields, the largest first, so that no field shrinks to a speck."""
    centres = shapely.get_coordinates(shapely.centroid(fields["geometry"].to_numpy()))
    metres = _DEGREE_M * np.array([math.cos(math.radians(centres[:, 1].mean())), -1])
    cells, cell = np.unique(centres * metres // _APART_M, axis=0, return_inverse=True)
    points = shapely.points(cells)
    near = shapely.STRtree(points).query(points, "dwithin", distance=1.5)
    cluster = connected_components(coo_array((np.ones(near.shape[1]), near)))[1][cell]
    largest = pd.Series(cluster).value_counts().index[:_MOST_MAPS]
    room = _MOST_FIELDS // len(largest)
    return [_map(fields[cluster == number].head(room), metres) for number in largest]


def _map(fields: pd.DataFrame, metres: np.ndarray) -> dict[str, Any]:
    outlines = shapely.transform(fields["geometry"].to_numpy(), lambda points: points * metres)
    left, top, right, bottom = shapely.total_bounds(outlines)
    side = max(right - left, bottom - top)
    margin = side / 25
    corner = np.array([left, top]) - margin
    outlines = shapely.simplify(shapely.transform(outlines, lambda p: p - corner), side / 3000)
    rows = fields[["farm", "field", "crop", "probability"]].itertuples()
    return {
        "width": round(right - left + 2 * margin),
        "height": round(bottom - top + 2 * margin),
        "shapes": [(row, _path(outline)) for row, outline in zip(rows, outlines, strict=True)],
    }


def _path(outline: shapely.Geometry) -> str:
    rings = shapely.get_rings(shapely.get_parts(outline))
    return "".join(
        "M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in ring.coords) + "Z" for ring in rings
    )
