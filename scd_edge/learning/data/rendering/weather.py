"""The light of one camera through a day: the sun's path, clouds, rain, fog, lamps and infrared."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from scd_edge.learning.data.rendering.lighting import CLEAR_SKY, WHITE, Light, warm
from scd_edge.learning.data.rendering.shots import LAMPS, SUNS

HOUR_S, DAY_S = 3600, 86400
SUN_EVERY_S = 1200  # it is traced this often, and faded from one place to the next
DARK_BELOW_DEG = -2  # the sun's elevation at which lamps and infrared switch
DRYING_S = 2 * HOUR_S


@dataclass(frozen=True)
class Switches:
    """All that changes from one frame to the next."""

    lamps: tuple[bool, ...]
    is_infrared: bool
    is_raining: bool


class Weather:
    """Times are seconds since the midnight before the clip's start."""

    def __init__(self, rng: Generator, is_indoors: bool) -> None:
        self._is_indoors, self._north_deg = is_indoors, rng.uniform(0, 360)
        self._latitude, self._season = np.radians([rng.uniform(20, 55), rng.uniform(-20, 20)])
        self._has_infrared = rng.random() < 0.65
        self._cover = (rng.uniform(0, 0.8) + rng.normal(0, 0.3, 25)).clip(0, 1)  # every two hours
        self._gaps = rng.random(2 * DAY_S // 240)  # in the clouds, every four minutes
        self._rain_s = _spells(rng, 0 if is_indoors else int(rng.integers(5)), 0.3, 2)
        self._fog_s = _spells(rng, 0 if is_indoors else int(rng.integers(2)), 2, 5)
        # Outdoors one lamp is on a dusk switch, and the other on a motion sensor.
        count, hours = (8, (0.2, 4)) if is_indoors else (40, (0.02, 0.3))
        self._lamps_s = [_spells(rng, count, *hours) for _ in LAMPS]
        self._has_dusk_lamp = not self._has_infrared or (not is_indoors and rng.random() < 0.4)
        self._colours = [warm(rng.uniform(-0.2, 0.4 if is_indoors else 0.9)) for _ in LAMPS]
        self._plain = Light(
            {}, WHITE, WHITE, brightness=rng.uniform(0.2, 0.32), gamma=rng.uniform(0.95, 1.15),
            seed=int(rng.integers(2**31)),
        )  # fmt: skip

    def sun(self, time_s: float) -> tuple[float, float]:
        """Its azimuth and elevation, in degrees."""
        hour = 2 * np.pi * time_s / DAY_S - np.pi
        sin, cos = np.sin(self._latitude), np.cos(self._latitude)
        up = sin * np.sin(self._season) + cos * np.cos(self._season) * np.cos(hour)
        azimuth = np.arctan2(np.sin(hour), np.cos(hour) * sin - np.tan(self._season) * cos)
        return self._north_deg + np.degrees(azimuth), np.degrees(np.arcsin(up))

    def switches(self, time_s: float) -> Switches:
        is_dark = self.sun(time_s)[1] < DARK_BELOW_DEG
        first, second = (_during(spells, time_s) for spells in self._lamps_s)
        if self._is_indoors:
            lamps = first or (is_dark and self._has_dusk_lamp), second
        else:
            lamps = is_dark and self._has_dusk_lamp, is_dark and second
        is_infrared = is_dark and self._has_infrared and not (self._is_indoors and any(lamps))
        return Switches(lamps, is_infrared, _during(self._rain_s, time_s))

    def light(self, time_s: float) -> Light:
        """Its suns are those at the multiples of SUN_EVERY_S on either side of the time."""
        elevation, switches = self.sun(time_s)[1], self.switches(time_s)
        rain, fog = (_ramp(spells, time_s, 900, 900) for spells in (self._rain_s, self._fog_s))
        cover = max(_between(self._cover, time_s / (2 * HOUR_S)), rain, fog)
        shining = np.clip((_between(self._gaps, time_s / 240) - cover) * 6 + 0.5, 0, 1) * (
            1 - cover**4
        )
        daylight = 3 * float(np.interp(elevation, [-9, -2, 4, 30], [0, 0.03, 0.3, 1]))
        low = float(np.interp(elevation, [0, 25], [1, 0]))
        ambient = daylight * (0.25 + 0.2 * cover) * warm(-0.25 * (1 - cover)) + 0.05
        layers = {"ambient": ambient * (0.6 if self._is_indoors else 1)}
        if elevation > 0 and shining:
            sun, later = (
                daylight * shining * min(1, elevation / 4) * warm(0.1 + 0.5 * low**2),
                time_s / SUN_EVERY_S % 1,
            )
            layers |= dict(zip(SUNS, (sun * (1 - later), sun * later), strict=True))
        lamps = zip(LAMPS, self._colours, switches.lamps, strict=True)
        layers |= {name: 0.7 * colour for name, colour, is_on in lamps if is_on}
        layers |= {"beam": WHITE} if switches.is_infrared else {}
        night = float(np.interp(elevation, [-6, 3], [1, 0]))
        return replace(
            self._plain,
            layers=layers,
            sky=0.35 * daylight * (CLEAR_SKY + cover * (0.7 - CLEAR_SKY)) + 0.008,
            cloud=0.5 * daylight * warm(0.4 * low * (1 - cover)) + 0.014,
            cloud_cover=cover,
            cloud_drift=time_s / 1500,
            cloud_shadow=0 if self._is_indoors else 0.8 * cover,
            visibility_m=1 / (1 / 2000 + rain / 300 + fog / 90),
            wetness=_ramp(self._rain_s, time_s, 600, DRYING_S),
            windows_lit=night
            * float(
                np.interp(time_s % DAY_S / HOUR_S, [1, 5, 7, 20, 24], [0.1, 0.05, 0.3, 0.55, 0.1])
            ),
            is_infrared=switches.is_infrared,
            brightness=self._plain.brightness * (1 - 0.45 * night),
            noise=1 + 3 * night,
        )


def _spells(rng: Generator, count: int, shortest_h: float, longest_h: float) -> np.ndarray:
    """Rows of start and end, over two days."""
    starts = rng.uniform(0, 2 * DAY_S, count)
    return np.column_stack([starts, starts + HOUR_S * rng.uniform(shortest_h, longest_h, count)])


def _during(spells: np.ndarray, time_s: float) -> bool:
    return bool(((spells[:, 0] <= time_s) & (time_s < spells[:, 1])).any())


def _ramp(spells: np.ndarray, time_s: float, rise_s: float, fall_s: float) -> float:
    """0..1: rising after a spell's start, and falling after its end."""
    levels = np.minimum((time_s - spells[:, 0]) / rise_s, 1 - (time_s - spells[:, 1]) / fall_s)
    return float(levels.clip(0, 1).max(initial=0))


def _between(values: np.ndarray, position: float) -> float:
    return float(np.interp(position, np.arange(len(values)), values))
