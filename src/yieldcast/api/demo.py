"""A simulated farm, run through the ordinary path."""

from pathlib import Path

from yieldcast.api.run import forecast
from yieldcast.simulate.farm import write_farm
from yieldcast.tasks.forecast.result import Forecast
from yieldcast.views.outputs import write_forecast


def demo(folder: str | Path = "yieldcast-demo") -> Forecast:
    """Write five seasons of a simulated farm in `folder`, and forecast the last in mid-season.

    Its scores test the code. They say nothing of accuracy on real fields.
    """
    truth = write_farm(Path(folder))
    result = forecast(folder, as_of=truth.as_of)
    write_forecast(result, result.folder, "t/ha")
    return result
