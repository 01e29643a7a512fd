"""Management zones and a prescription."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from yieldcast.api.opening import open_inputs
from yieldcast.core.dates import DayLike
from yieldcast.core.errors import InputError
from yieldcast.core.settings.project import Project
from yieldcast.tasks.zones.options import MIN_AREA_HA, Breaks, Source, ZoneOptions
from yieldcast.tasks.zones.prescription import Prescription, prescribe
from yieldcast.tasks.zones.rates import rate_unit, read_rates
from yieldcast.tasks.zones.surfaces import forecast_surfaces, harvest_surfaces
from yieldcast.views.prescription import check_target, write_prescription

if TYPE_CHECKING:
    from yieldcast.tasks.forecast.result import Forecast


def zones(
    project: str | Path,
    rates: str | Sequence[float],
    *,
    to: str | Path | None = None,
    unit: str | None = None,
    field: str | None = None,
    farm: str | None = None,
    season: int | None = None,
    source: Source = "auto",
    min_area_ha: float = MIN_AREA_HA,
    breaks: Breaks = "natural",
    as_of: DayLike = None,
    out: str | Path | None = None,
    model: str | Path | None = None,
) -> Prescription:
    """Cut fields into zones, one class a rate. Runs the forecast if need be.

    Parameters
    ----------
    project
        A project's folder or file.
    rates
        From the poorest zone to the best: numbers, or text such as "120,150,180".
    to
        Where to write the prescription, if anywhere: .gpkg, .geojson, .shp or .shp.zip; for
        ISOXML, a folder or a .zip.
    unit
        Of the rates, such as "kg/ha". ISOXML needs it.
    field, farm, season
        Limit the zones to these. By default every field, in its latest season.
    source
        "forecast", "harvests", or "auto": the forecast, and harvests where that has nothing.
    min_area_ha
        A smaller zone joins its most similar neighbour.
    breaks
        "natural" makes each class as even as can be; "equal-area" makes them of like size.
    as_of
        Nothing dated later is used. Today if left out.
    out
        The folder whose store is used, as for `run`.
    model
        A saved `model.yieldcast` to forecast with. Nothing is trained.
    """
    asked = ZoneOptions(
        read_rates(rates), rate_unit(unit), field, farm, season, source, min_area_ha, breaks
    )
    with open_inputs(project, as_of, out) as inputs:
        if not inputs.project.fields:
            raise InputError(f"{inputs.project.file} needs a [fields] section to make zones.")
        if to is not None:
            _refuse_inputs(Path(to), inputs.project)
            check_target(Path(to), asked)
        if source == "harvests":
            surfaces = harvest_surfaces(inputs, asked)
        else:
            from yieldcast.api.run import forecast

            if field is not None or farm is not None:
                asked.chosen(inputs.fields)  # A mistyped name should not wait for the forecast.
            made = forecast(project, as_of=inputs.as_of, out=out, model=model)
            surfaces = forecast_surfaces(made, asked)
        result = prescribe(surfaces, asked, inputs.as_of, inputs.project.simulated)
    if to is not None:
        write_prescription(result, Path(to))
    return result


def zones_of(
    forecast: "Forecast",
    rates: str | Sequence[float],
    *,
    unit: str | None = None,
    field: str | None = None,
    farm: str | None = None,
    season: int | None = None,
    source: Source = "auto",
    min_area_ha: float = MIN_AREA_HA,
    breaks: Breaks = "natural",
) -> Prescription:
    """Zones from a forecast in hand, or from the harvests that it knows. Options are `zones`'s."""
    asked = ZoneOptions(
        read_rates(rates), rate_unit(unit), field, farm, season, source, min_area_ha, breaks
    )
    return prescribe(forecast_surfaces(forecast, asked), asked, forecast.as_of, forecast.simulated)


def _refuse_inputs(target: Path, project: Project) -> None:
    entries = (*project.harvest.monitors, *project.harvest.records)
    read = [*(project.fields.path if project.fields else ()), *(entry.path for entry in entries)]
    read += [Path(project.imagery.source)] if project.imagery else []
    for path in read:
        inside = target.resolve().is_relative_to(path.resolve()) and target.is_file()
        if inside or target.resolve() == path.resolve():
            raise InputError(f"{target} is one of the project's inputs. Give another -o.")
