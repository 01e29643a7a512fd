"""report.html: one file that opens offline."""

from yieldcast.tasks.forecast.result import Forecast
from yieldcast.tasks.tabular.forecasting import TableForecast


def report_html(forecast: Forecast, units: str = "t/ha") -> str:
    return forecast.fields.to_html()


def table_report_html(forecast: TableForecast) -> str:
    return forecast.skill.to_html()
