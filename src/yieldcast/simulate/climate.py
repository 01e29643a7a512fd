"""Daily weather at a few stations that share their seasons and most of their days."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special

from yieldcast.simulate.chance import stream
from yieldcast.simulate.plan import Plan

_COOLING_C_PER_M = 0.0065
_RAINY_ABOVE = 0.62
_DROUGHT_RAIN = 0.3


@dataclass(frozen=True)
class Weather:
    """Every array has a row a day and a column a station."""

    days: pd.DatetimeIndex
    normal_c: NDArray
    """The mean temperature of an average year."""
    temp_c: NDArray
    gloom: NDArray
    """From 0 on the clearest days to 1 on the dullest, all values equally common."""
    rain_mm: NDArray
    radiation_mj_m2: NDArray
    sunshine_h: NDArray

    @property
    def evaporation_mm(self) -> NDArray:
        """What a well-watered crop gives off, after Makkink."""
        return 0.65 * np.clip(0.4 + 0.014 * self.temp_c, 0.2, 0.85) * self.radiation_mj_m2 / 2.45

    def table(self, station: int) -> pd.DataFrame:
        temp, swing = self.temp_c[:, station], 7 - 4.5 * self.gloom[:, station]
        columns = {
            "temp_min_c": temp - swing,
            "temp_mean_c": temp,
            "temp_max_c": temp + swing,
            "rain_mm": self.rain_mm[:, station],
            "radiation_mj_m2": self.radiation_mj_m2[:, station],
        }
        return pd.DataFrame(columns).round(1).set_index(self.days.rename("date")).reset_index()

    def ground_table(self, station: int) -> pd.DataFrame:
        """Sunshine, and the ground in WMO's code 0901: 0 dry, 1 moist, 2 wet, 4 frozen."""
        recent = _lingering(self.rain_mm[:, station], 0.6)
        state = np.select([self.temp_c[:, station] < -1, recent > 3, recent > 0.5], [4, 2, 1], 0)
        sunshine = self.sunshine_h[:, station].round(1)
        return pd.DataFrame({"sunshine_h": sunshine, "state_of_ground": state})


def make_weather(plan: Plan, days: pd.DatetimeIndex, elevations_m: NDArray) -> Weather:
    rng, stations = stream(plan.seed, "weather"), len(elevations_m)
    day_of_year, year = days.day_of_year.to_numpy()[:, None], (days.year - days.year[0]).to_numpy()
    summer = np.cos(2 * np.pi * (day_of_year - 200) / 365.25) * (1 if plan.lat >= 0 else -1)
    normal = 25 - 0.0056 * plan.lat**2 + 0.17 * abs(plan.lat) * summer
    normal = normal - _COOLING_C_PER_M * elevations_m

    drought = _in_drought(plan, days)[:, None]
    warmth = rng.normal(0, 0.5, (year[-1] + 1, 1))[year] + 1.3 * drought
    wetness = rng.lognormal(0, 0.12, (year[-1] + 1, stations))[year]
    gloom = special.ndtr(_spells(rng, len(days), stations, 0.35) - 0.2 * summer - 0.25 * drought)
    showers = rng.gamma(1.6, 3.3, (len(days), 1)) * rng.lognormal(0, 0.3, gloom.shape)
    rain = (gloom > _RAINY_ABOVE) * showers * wetness * np.where(drought, _DROUGHT_RAIN, 1)

    above_air, daylight_h = _sun(plan.lat, day_of_year)
    sunny = np.clip(1.02 - 1.2 * gloom, 0, 0.95)
    temp = normal + warmth + 2.6 * _spells(rng, len(days), stations, 0.75)
    radiation = above_air * (0.22 + 0.52 * sunny)
    return Weather(days, normal, temp, gloom, rain, radiation, sunny * daylight_h)


def _in_drought(plan: Plan, days: pd.DatetimeIndex) -> NDArray:
    """The dry season's last months, when the first crop flowers and fills its grain."""
    if plan.dry_season is None:
        return np.zeros(len(days), bool)
    window = plan.calendar().window(plan.crops[0], plan.dry_season, plan.lat)
    return (days.date >= window.day_at(190)) & (days.date <= window.day_at(30))


def _spells(rng: Generator, days: int, stations: int, memory: float) -> NDArray:
    """Standard normal values that persist from day to day and agree between stations."""
    shocks = 0.92 * rng.normal(size=(days, 1)) + 0.39 * rng.normal(size=(days, stations))
    lasting = np.column_stack([_lingering(column, memory) for column in shocks.T])
    return lasting * np.sqrt((1 + memory) / (1 - memory))


def _lingering(values: NDArray, memory: float) -> NDArray:
    return np.convolve(values, (1 - memory) * memory ** np.arange(30))[: len(values)]


def _sun(lat: float, day_of_year: NDArray) -> tuple[NDArray, NDArray]:
    """Radiation above the air in MJ/m2, and hours of daylight (FAO paper 56, chapter 3)."""
    orbit, latitude = 2 * np.pi * day_of_year / 365, np.radians(lat)
    declination = 0.409 * np.sin(orbit - 1.39)
    sunset = np.arccos(-np.tan(latitude) * np.tan(declination))
    height = sunset * np.sin(latitude) * np.sin(declination)
    height += np.cos(latitude) * np.cos(declination) * np.sin(sunset)
    return 37.59 * (1 + 0.033 * np.cos(orbit)) * height, 24 / np.pi * sunset
