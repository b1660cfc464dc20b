"""Mixing a shot's layers into a picture: sun, cloud, lamps, night, infrared, haze and rain."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.io.images import size_of
from scd_edge.learning.data.rendering import shots
from scd_edge.learning.data.rendering.shots import LAMPS, SUNS, Shot

WHITE = np.ones(3)
CLEAR_SKY = np.array([0.3, 0.55, 1.1])
BOUNCE = 0.6
GLOW = 25  # a bulb, against what it lights
SMALL = 8  # bounced light, bloom and the light meter see every eighth pixel


@dataclass(frozen=True)
class Light:
    """Colours are linear RGB. Only their ratios matter, since the camera sets its exposure."""

    layers: dict[str, np.ndarray]
    sky: np.ndarray
    cloud: np.ndarray
    cloud_cover: float = 0.0
    cloud_drift: float = 0.0  # in widths of the picture
    cloud_shadow: float = 0.0  # how much of the sun the clouds take where they pass
    visibility_m: float = 3000.0
    wetness: float = 0.0
    windows_lit: float = 0.0  # their share
    is_infrared: bool = False
    brightness: float = 0.25  # the mean that the exposure aims at
    gamma: float = 1.0
    noise: float = 1.0  # in levels of 255
    seed: int = 0  # of the clouds, the puddles, the windows and what reflects infrared


def warm(warmth: float) -> np.ndarray:
    """0 is white, 0.3 a household bulb, 1 a sodium lamp and -0.3 skylight."""
    return np.exp(warmth * np.array([0.6, 0, -1.2]))


def random_light(rng: Generator, is_indoors: bool) -> Light:
    """Its chances favour hard light, which is what raises false alarms."""
    chances = [0.3, 0.15, 0.3, 0.13, 0.12] if is_indoors else [0.46, 0.2, 0.07, 0.16, 0.11]
    kind = rng.choice(["sun", "cloud", "lamps", "night", "infrared"], p=chances)
    sun, lamp = SUNS[rng.integers(len(SUNS))], int(rng.integers(len(LAMPS)))
    lamps = {
        name: warm(rng.uniform(-0.2, 0.5 if is_indoors else 1)) * rng.uniform(0.3, 1)
        for number, name in enumerate(LAMPS)
        if number == lamp or rng.random() < 0.4
    }
    if kind == "sun":
        ambient = rng.uniform(0.1, 0.5) * warm(rng.uniform(-0.3, 0.05))
        layers = {"ambient": ambient, sun: warm(rng.uniform(0, 0.75) ** 2)}
        light = Light(layers, CLEAR_SKY * rng.uniform(0.25, 0.6), WHITE * 0.6, rng.uniform(0, 0.7))
        light = replace(light, cloud_shadow=rng.random() * (rng.random() < 0.3 and not is_indoors))
    elif kind == "cloud":
        layers = {"ambient": warm(rng.normal(0, 0.1)), sun: WHITE * rng.uniform(0, 0.5) ** 2}
        light = Light(layers, WHITE * rng.uniform(0.4, 0.9), WHITE, rng.uniform(0.4, 1))
    elif kind == "infrared":
        layers = {"beam": WHITE, "ambient": WHITE * rng.uniform(0.02, 0.15)}
        layers |= {name: colour * 0.4 for name, colour in lamps.items() if rng.random() < 0.3}
        light = Light(layers, WHITE * 0.005, WHITE * 0.01, is_infrared=True)
    else:
        dusk = rng.uniform(0.06, 0.5) if kind == "lamps" else rng.uniform(0.015, 0.06)
        ambient = dusk * warm(rng.uniform(-0.5, 0.3))
        light = Light(lamps | {"ambient": ambient}, ambient * 0.4, ambient * 0.7, rng.random())

    is_dark = kind in ("night", "infrared")
    is_wet = not is_indoors and rng.random() < (0.08 if kind == "sun" else 0.35)
    is_foggy = not is_indoors and kind != "sun" and rng.random() < 0.2
    return replace(
        light,
        layers={
            name: colour * np.exp(rng.normal(0, 0.04, 3)) for name, colour in light.layers.items()
        },
        visibility_m=rng.uniform(50, 250) if is_foggy else rng.uniform(400, 3000),
        wetness=rng.uniform(0.3, 1) * is_wet,
        windows_lit=rng.uniform(0, 0.6) * (kind not in ("sun", "cloud")),
        brightness=rng.uniform(0.05, 0.2) if is_dark else rng.uniform(0.14, 0.4),
        gamma=rng.uniform(0.9, 1.25),
        noise=rng.uniform(1, 6) if is_dark else rng.uniform(0, 2),
        seed=int(rng.integers(2**31)),
    )


def photograph(shot: Shot, light: Light, rng: Generator) -> np.ndarray:
    """uint8 RGB, with the wind and the noise of one moment."""
    image = Wind(shot, rng).blown(lit(shot, light), rng)
    return grainy(image, rng, light.noise)


def lit(shot: Shot, light: Light) -> np.ndarray:
    """uint8 RGB, with no noise."""
    albedo = _infrared_albedo(shot, light) if light.is_infrared else shot["albedo"]
    clouds = _clouds(light, size_of(albedo))
    irradiance = _irradiance(shot, light, clouds)
    bounced = _spread(albedo[::SMALL, ::SMALL] * irradiance[::SMALL, ::SMALL], albedo, 0.08)
    radiance = albedo * cv2.scaleAdd(bounced, BOUNCE, irradiance)
    radiance += _glow(shot, light)
    radiance = _through_air(radiance, shot, light, clouds)
    if light.wetness:
        radiance = _wet(radiance, shot, light)
    return _developed(radiance, light)


def grainy(image: np.ndarray, rng: Generator, levels: float) -> np.ndarray:
    noise = np.frombuffer(rng.bytes(image[..., 0].size), np.uint8).reshape(image.shape[:2])
    gain = levels / 74  # the spread of a uniform byte
    return cv2.addWeighted(image, 1, cv2.merge([noise] * 3), gain, -127.5 * gain)


class Wind:
    """It stirs the leaves by a pixel or two."""

    def __init__(self, shot: Shot, rng: Generator) -> None:
        is_leaf = (shot["surfaces"] == shots.FOLIAGE) & (shot["distance"] < 80)
        self._reach_px = cv2.blur(is_leaf.astype(np.float32), (5, 5)) * np.float32(
            rng.uniform(0, 1.6)
        )
        self._places = np.indices(is_leaf.shape, np.float32) if is_leaf.any() else None

    def blown(self, image: np.ndarray, rng: Generator) -> np.ndarray:
        if self._places is None:
            return image
        gusts = rng.standard_normal((2, 24, 32), np.float32)
        y, x = (
            place + self._reach_px * cv2.resize(gust, size_of(image))
            for place, gust in zip(self._places, gusts, strict=True)
        )
        return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _irradiance(shot: Shot, light: Light, clouds: np.ndarray) -> np.ndarray:
    channels: list[np.ndarray] = [np.zeros(shot["surfaces"].shape, np.float32)] * 3
    for name, colour in light.layers.items():
        layer = shot[name]
        if name in SUNS and light.cloud_shadow:
            passing = cv2.blur(clouds[::-1], (9, 9)) * np.float32(light.cloud_shadow)
            layer = layer * (1 - cv2.resize(passing, size_of(layer)))
        channels = [
            cv2.scaleAdd(layer, float(c), to) for c, to in zip(colour, channels, strict=True)
        ]
    return cv2.merge(channels)


def _infrared_albedo(shot: Shot, light: Light) -> np.ndarray:
    """Leaves turn white, and dyes and paints have shades that daylight does not foretell."""
    rng = np.random.default_rng([light.seed, 0])
    floor = rng.uniform(0, 0.6, 256) ** 2
    floor[[shots.GRASS, shots.FOLIAGE]], floor[[shots.SKY, *shots.WINDOWS]] = 0.3, 0
    grey = cv2.transform(shot["albedo"], np.array([[0.5, 0.15, 0.05]]))
    return cv2.merge([grey + _by_surface(shot, floor) * np.sqrt(np.sqrt(grey)) * 1.5] * 3)


def _glow(shot: Shot, light: Light) -> np.ndarray | float:
    lamps = {
        bulb: light.layers[name]
        for bulb, name in zip(shots.BULBS, LAMPS, strict=True)
        if name in light.layers
    }
    if not lamps and not light.windows_lit:
        return 0.0
    colours, rng = np.zeros((256, 3)), np.random.default_rng([light.seed, 1])
    turn, warmth, power = rng.random((3, len(shots.WINDOWS), 1))
    colours[shots.WINDOWS] = (
        (turn < light.windows_lit) * warm(0.9) ** (warmth - 0.2) * (0.1 + power) / 3
    )
    for bulb, colour in lamps.items():
        colours[bulb] = GLOW * colour
    return cv2.merge([_by_surface(shot, channel) for channel in colours.T])


def _by_surface(shot: Shot, values: np.ndarray) -> np.ndarray:
    """Each pixel's value from a table of surfaces, with soft edges."""
    return cv2.GaussianBlur(cv2.LUT(shot["surfaces"], values.astype(np.float32)), (3, 3), 0.5)


def _clouds(light: Light, size_wh: tuple[int, int]) -> np.ndarray:
    """0..1, at a quarter of the picture's size."""
    rng, size = np.random.default_rng([light.seed, 2]), (size_wh[0] // 4, size_wh[1] // 4)
    field = np.zeros(size[::-1], np.float32)
    for octave in range(4):
        cells = 3 << octave
        # Each octave drifts at its own pace, so the clouds change shape as they go.
        left = light.cloud_drift * cells * (1 + octave / 7) % 97
        to_noise = np.array([[cells / size[0], 0, left], [0, 2 * cells / size[1], 0]])
        noise = rng.standard_normal((2 * cells + 1, 97), np.float32)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        field += 0.55**octave * cv2.warpAffine(
            noise, to_noise, size, flags=flags, borderMode=cv2.BORDER_WRAP
        )
    return (0.6 * field + np.float32(2.4 * light.cloud_cover - 0.8)).clip(0, 1)


def _through_air(radiance: np.ndarray, shot: Shot, light: Light, clouds: np.ndarray) -> np.ndarray:
    """Haze over the distance, and the sky where nothing is."""
    haze = (0.6 * light.cloud + 0.4 * light.sky) * 0.8
    clear = light.sky + np.linspace(0, 1.5, len(clouds)).clip(0, 1)[:, None, None] * (
        haze - light.sky
    )
    sky = clear + clouds[..., None] * (light.cloud - clear)
    sky = haze + (sky - haze) * np.exp(-150 / light.visibility_m)
    is_sky = _by_surface(shot, np.arange(256) == shots.SKY)
    through = cv2.exp(shot["distance"] * np.float32(-1 / light.visibility_m))
    radiance = radiance * cv2.merge([through] * 3)
    radiance += cv2.merge([(1 - through) * np.float32(channel) for channel in haze])
    sky = cv2.resize(sky.astype(np.float32), size_of(radiance))
    return cv2.blendLinear(sky, radiance, is_sky, 1 - is_sky)


def _wet(radiance: np.ndarray, shot: Shot, light: Light) -> np.ndarray:
    """The ground darkens, and each column mirrors about the foot of whatever stands above it."""
    is_ground = (shot["surfaces"] != shots.SKY) & (shot["surfaces"] < shots.GROUND.stop)
    is_ground &= shot["surfaces"] != shots.FOLIAGE
    y, x = np.indices(is_ground.shape, np.float32)
    foot = np.maximum.accumulate(np.where(is_ground, 0, y), axis=0)
    mirror = cv2.remap(
        radiance, x, 2 * foot - y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
    mirror = cv2.blur(mirror, (len(y) // 60 + 1, len(y) // 15 + 1))
    coarse = np.random.default_rng([light.seed, 3]).standard_normal((16, 7), np.float32)
    puddles = cv2.resize(coarse, size_of(y), interpolation=cv2.INTER_CUBIC) + light.wetness
    is_hard = _by_surface(shot, np.isin(np.arange(256), shots.GROUND)) * np.float32(light.wetness)
    return (
        radiance * (1 - 0.55 * is_hard)[..., None]
        + mirror * (is_hard * (0.06 + 0.16 * puddles.clip(0, 1)))[..., None]
    )


def _developed(radiance: np.ndarray, light: Light) -> np.ndarray:
    small = cv2.resize(radiance, None, fx=1 / SMALL, fy=1 / SMALL, interpolation=cv2.INTER_AREA)
    # A meter that counted bulbs and sky in full would leave the rest black.
    gain = light.brightness / (np.minimum(small, np.percentile(small, 85)).mean() + 1e-6) * 0.8
    bloom = _spread((small * np.float32(gain) - 1.5).clip(0, 30), radiance, 0.015)
    exposed = cv2.addWeighted(radiance, -gain, bloom, -0.25, 0)
    levels = cv2.convertScaleAbs(cv2.sqrt(cv2.absdiff(cv2.exp(exposed), np.ones(4))), alpha=255)
    if light.is_infrared:
        levels = cv2.cvtColor(cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    curve = (np.linspace(0, 1.04, 256) ** light.gamma * 255).clip(0, 255)
    return cv2.LUT(levels, curve.round().astype(np.uint8))


def _spread(small: np.ndarray, like: np.ndarray, share_of_width: float) -> np.ndarray:
    blurred = cv2.GaussianBlur(small, (0, 0), share_of_width * small.shape[1])
    return cv2.resize(blurred, size_of(like))
