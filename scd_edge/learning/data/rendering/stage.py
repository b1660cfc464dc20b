"""A place seen by one camera: where things can stand in it, and its layers with them there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.inference.spec import Label
from scd_edge.io.images import size_of
from scd_edge.learning.data.rendering import shots, things, tracing
from scd_edge.learning.data.rendering.camera import Camera
from scd_edge.learning.data.rendering.materials import Palette, log_uniform, one_of
from scd_edge.learning.data.rendering.places import Place
from scd_edge.learning.data.rendering.shapes import Shape, placed, points_of
from scd_edge.learning.data.rendering.tracing import OVERSAMPLING, SKY_M, Mesh, Samples

TRIES = 30
LEAST_SHOWN = 0.55  # of a thing's outline, or it is too far inside or behind something
LEAST_SUPPORTED = 0.6  # of its footprint
SIDE_OF_PICTURE = 0.025, 0.4  # an object's longest side, against the picture's width
LEAST_STRETCH, MOST_STRETCH = 0.35, 2.0  # of an object's natural size
SHININESS = 40
# The ambient light at a point that sees no sky: all that bounces to it.
BOUNCED_INDOORS, BOUNCED_OUTDOORS = 0.3, 0.15
_ONE_EACH = np.s_[::OVERSAMPLING, ::OVERSAMPLING]


@dataclass(frozen=True, eq=False)
class Thing:
    shape: Shape  # about its own origin
    label: Label
    at: np.ndarray
    turn_deg: float

    @cached_property
    def standing(self) -> Shape:
        return placed(self.shape, self.at, self.turn_deg)

    @cached_property
    def mesh(self) -> Mesh:
        return Mesh(self.standing)


@dataclass(frozen=True)
class Sighting:
    """A thing as the camera would see it with nothing in front."""

    window: tuple[slice, slice]  # of the picture
    samples: Samples

    @property
    def sampled(self) -> tuple[slice, ...]:
        return tuple(slice(s.start * OVERSAMPLING, s.stop * OVERSAMPLING) for s in self.window)


class Stage:
    def __init__(self, place: Place, camera: Camera) -> None:
        self.place, self.camera = place, camera
        self.mesh = Mesh(place.shape + place.roof)
        self.open_mesh = Mesh(place.shape) if place.roof else self.mesh
        self.samples = self.mesh.seen(camera, (0, 0, *camera.size_wh))
        self._sightings: dict[Thing, Sighting | None] = {}
        # Not a View, which would point back here, and so keep every stage's arrays in memory.
        self.empty = empty = Surfaces(self, [])
        # Where something could stand.
        self.is_level = (empty.normal[..., 2] > 0.97) & (empty.surfaces != shots.FOLIAGE)
        self.is_level &= (empty.points[..., 2] < (2.2 if place.is_indoors else 1)) & (
            empty.depth < 70
        )
        self.is_level &= empty.points[..., 2] > -0.05
        self._spots = empty.points[self.is_level].astype(float)
        self._floor = self._spots[self._spots[:, 2] < (0.05 if place.is_indoors else 0.2)]
        if place.kind == "shelf" and len(self._floor) < len(self._spots):
            self._spots = self._spots[self._spots[:, 2] >= 0.05]

    def sighting(self, thing: Thing) -> Sighting | None:
        """None if it is out of the picture."""
        if thing not in self._sightings:
            pixels, size = self.camera.project(points_of(thing.standing)), self.camera.size_wh
            left, top = np.floor(pixels.min(0)).clip(0, size).astype(int).tolist()
            right, bottom = np.ceil(pixels.max(0)).clip(0, size).astype(int).tolist()
            self._sightings[thing] = None
            if right > left and bottom > top:
                samples = thing.mesh.seen(self.camera, (left, top, right - left, bottom - top))
                self._sightings[thing] = Sighting(np.s_[top:bottom, left:right], samples)
        return self._sightings[thing]

    def outline(self, thing: Thing) -> np.ndarray:
        """bool: the pixels that it has when it is alone in the place."""
        outline = np.zeros(self.camera.size_wh[::-1], bool)
        if seen := self.sighting(thing):
            in_front = seen.samples.depth < self.samples.depth[seen.sampled]
            outline[seen.window] = in_front[_ONE_EACH]
        return outline

    def albedo_with(self, thing: Thing | None) -> np.ndarray:
        albedo = self.samples.albedo[_ONE_EACH].copy()
        if thing and (seen := self.sighting(thing)):
            inside = self.outline(thing)[seen.window]
            albedo[seen.window][inside] = seen.samples.albedo[_ONE_EACH][inside]
        return albedo

    def fits(self, thing: Thing, others: Sequence[Thing]) -> bool:
        """Whether it stands on something, clear of the others, where most of it shows."""
        low, high = _bounds(thing)
        for other_low, other_high in map(_bounds, others):
            if (low < other_high).all() and (other_low < high).all():
                return False
        if np.linalg.norm(thing.at - self.camera.eye) < 1.3 * (high - low).max():
            return False
        steps = np.linspace(0.15, 0.85, 3)
        feet = np.array(
            [(*(low + (high - low) * (x, y, 0))[:2], thing.at[2]) for x in steps for y in steps]
        )
        x, y = self.camera.project(feet).clip(0, np.subtract(self.camera.size_wh, 1)).astype(int).T
        is_level = (
            np.abs(self.empty.points[y, x, 2] - thing.at[2]) < 0.02 + 0.04 * (high - low).max()
        )
        if is_level.mean() < LEAST_SUPPORTED or not (seen := self.sighting(thing)):
            return False
        whole = (seen.samples.depth < SKY_M).sum() / OVERSAMPLING**2
        return bool(self.outline(thing).sum() > max(3, LEAST_SHOWN * whole))

    def spot(self, rng: Generator, on_floor: bool) -> np.ndarray | None:
        """A point in view on which something could stand."""
        points = self._floor if on_floor else self._spots
        return points[rng.integers(len(points))] if len(points) else None

    def new_thing(
        self,
        rng: Generator,
        palette: Palette,
        label: Label,
        others: Sequence[Thing],
        instead_of: Thing | None = None,
    ) -> Thing | None:
        """Anywhere, or of about the size and in the place of another. None if it finds no room."""
        makers: dict[Label, Sequence[things.Maker]] = {
            "object": self.place.objects,
            "person": [things.person],
            "vehicle": things.VEHICLES,
        }
        shape = one_of(rng, makers[label])(rng, palette)
        natural_m, width = np.ptp(points_of(shape), axis=0).max(), self.camera.size_wh[0]
        for _ in range(TRIES):
            spot = instead_of.at if instead_of else self.spot(rng, on_floor=label != "object")
            if spot is None:
                return None
            scale = 1.0
            if label == "object":
                metres_across = (
                    np.linalg.norm(spot - self.camera.eye) * width / self.camera.focal_px
                )
                wanted_m = log_uniform(rng, *SIDE_OF_PICTURE) * metres_across
                if instead_of:
                    wanted_m = np.ptp(points_of(instead_of.shape), axis=0).max() * rng.uniform(
                        0.7, 1.3
                    )
                least = 0 if self.place.kind == "shelf" else LEAST_STRETCH
                scale = float(np.clip(wanted_m / natural_m, least, MOST_STRETCH))
            is_parked = label == "vehicle" and self.place.kind == "street"
            turn = one_of(rng, [-90, 90]) + rng.normal(0, 6) if is_parked else rng.uniform(0, 360)
            thing = Thing(placed(shape, scale=scale), label, spot, turn)
            if self.fits(thing, others):
                return thing
        return None

    def moved(self, rng: Generator, thing: Thing, others: Sequence[Thing]) -> Thing | None:
        """Pushed by about its own width, or carried elsewhere."""
        is_pushed, width_m = rng.random() < 0.5, np.ptp(points_of(thing.shape), axis=0)[:2].max()
        for _ in range(TRIES):
            angle, step = rng.uniform(0, 2 * np.pi), width_m * rng.uniform(0.6, 1.5)
            near = thing.at + step * np.array([np.cos(angle), np.sin(angle), 0])
            at = near if is_pushed else self.spot(rng, on_floor=thing.label != "object")
            if at is not None:
                moved = replace(thing, at=at, turn_deg=thing.turn_deg + rng.normal(0, 30))
                if self.fits(moved, others):
                    return moved
        return None

    def camouflaged(self, rng: Generator, thing: Thing) -> Thing:
        """With its mean colour moved most of the way to that of what it hides."""
        behind, amount = self.empty.albedo[self.outline(thing)].mean(0), rng.uniform(0.7, 0.95)
        recoloured = {}
        for material in dict.fromkeys(part.material for part in thing.shape):
            matching = behind / material.texture[::8, ::8].mean((0, 1)).clip(0.02)
            colour = matching**amount * material.colour.clip(0.02) ** (1 - amount)
            recoloured[material] = replace(material, colour=colour)
        return replace(
            thing, shape=[replace(p, material=recoloured[p.material]) for p in thing.shape]
        )


class Surfaces:
    """The stage with some things on it. Instance n is `cast[n - 1]`; None leaves a number out."""

    def __init__(self, stage: Stage, cast: Sequence[Thing | None]) -> None:
        self._camera = stage.camera
        samples = Samples(*(layer.copy() for layer in stage.samples)) if cast else stage.samples
        instances = np.zeros(samples.depth.shape, np.uint8)
        for number, thing in enumerate(cast, 1):
            if thing and (seen := stage.sighting(thing)):
                in_front = seen.samples.depth < samples.depth[seen.sampled]
                instances[seen.sampled][in_front] = number
                for layer, own in zip(samples, seen.samples, strict=True):
                    layer[seen.sampled][in_front] = own[in_front]
        self.instances, self.surfaces, self.depth = (
            layer[_ONE_EACH].copy() for layer in (instances, samples.surface, samples.depth)
        )
        self.albedo, normal, self._gloss = (
            cv2.resize(layer, self._camera.size_wh, interpolation=cv2.INTER_AREA)
            for layer in (samples.albedo, samples.normal, samples.gloss)
        )
        self.albedo = self.albedo.clip(0, 0.92)
        self._cover = cv2.resize(
            (samples.depth < SKY_M).astype(np.float32),
            self._camera.size_wh,
            interpolation=cv2.INTER_AREA,
        )
        rays = self._camera.rays
        self.normal = normal * -np.sign(_dot(normal, rays))[..., None]
        self.points = self._camera.eye.astype(np.float32) + rays * self.depth[..., None]

    def towards(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's direction to a point, and its squared distance."""
        offset = at.astype(np.float32) - self.points
        squared_m = _dot(offset, offset).clip(1e-4)
        return offset / np.sqrt(squared_m)[..., None], squared_m


class View(Surfaces):
    """Those surfaces under each light."""

    def __init__(self, stage: Stage, cast: Sequence[Thing | None]) -> None:
        super().__init__(stage, cast)
        self._stage, self._meshes = stage, [thing.mesh for thing in cast if thing]

    def shot(self) -> dict[str, np.ndarray]:
        """Every layer but the suns."""
        layers = {
            "albedo": self.albedo,
            "instances": self.instances,
            "surfaces": self.surfaces,
            "distance": self.depth,
            "ambient": self._ambient(),
            "beam": self._beam(),
        }
        return layers | dict(
            zip(shots.LAMPS, map(self._lamp, self._stage.place.lamps), strict=True)
        )

    def sun(self, towards: np.ndarray) -> np.ndarray:
        traced = tracing.sunlight([self._stage.mesh, *self._meshes], self._camera, towards)
        return self._lit(traced, towards.astype(np.float32), softness_px=0.7)

    def _lamp(self, at: np.ndarray) -> np.ndarray:
        traced = tracing.lamplight([self._stage.mesh, *self._meshes], self._camera, at)
        towards, squared_m = self.towards(at)
        # Scaled by the empty place, so that a lamp is equally strong in every state.
        usual = np.percentile(self._stage.empty.towards(at)[1][::4, ::4], 20)
        lit = self._lit(traced * squared_m, towards, softness_px=1.5) * usual / squared_m
        shade = 1 if self._stage.place.is_indoors else (0.15 + 1.2 * towards[..., 2]).clip(0, 1)
        return (lit * shade).astype(np.float32)

    def _beam(self) -> np.ndarray:
        """The camera's own infrared light, whose shadows it cannot see."""
        usual_m = np.float32(np.percentile(self._stage.empty.depth, 30))
        centred = _dot(self._camera.rays, self._camera.axes[2].astype(np.float32)) ** 4
        facing = 0.25 * self._cover - _dot(self.normal, self._camera.rays)
        return facing * centred * (usual_m / self.depth) ** 1.6

    def _ambient(self) -> np.ndarray:
        traced = tracing.skylight([self._stage.open_mesh, *self._meshes], self._camera)
        open_sky = _denoised(traced, self.normal, np.log(self.depth))
        if self._stage.place.is_indoors:
            open_sky = np.where(self.normal[..., 2] < -0.9, 0.35, (1.7 * open_sky).clip(0, 1))
        bounced = BOUNCED_INDOORS if self._stage.place.is_indoors else BOUNCED_OUTDOORS
        return (bounced + (1 - bounced) * open_sky).astype(np.float32)

    def _lit(self, traced: np.ndarray, towards: np.ndarray, softness_px: float) -> np.ndarray:
        """One ray a pixel is jagged. So it gives only the shadows, and the normals the shading."""
        cosine = _dot(self.normal, towards).clip(0)
        reached, possible = (cv2.GaussianBlur(x, (0, 0), softness_px) for x in (traced, cosine))
        half = towards - self._camera.rays
        mirrored = (_dot(self.normal, half) / np.sqrt(_dot(half, half).clip(1e-6))).clip(0.5, 1)
        # A highlight is white, whatever the albedo that this layer will be multiplied by.
        highlight = self._gloss * mirrored**SHININESS / (self.albedo[..., 1] + 0.1)
        return (reached / (possible + 1e-3)).clip(0, 1) * cosine * (1 + 1.5 * highlight)


def _bounds(thing: Thing) -> tuple[np.ndarray, np.ndarray]:
    points = points_of(thing.standing)
    return points.min(0), points.max(0)


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", one, other)


def _denoised(coarse: np.ndarray, normal: np.ndarray, log_depth: np.ndarray) -> np.ndarray:
    """Joint bilateral upsampling: an average over the neighbours that lie on the same surface."""
    value: np.ndarray = cv2.resize(coarse, size_of(log_depth))
    guide = np.dstack([3 * normal, 12 * log_depth])
    for step in (1, 2, 4):
        for axis in (0, 1):
            behind, ahead = ((slice(None),) * axis + (part,) for part in np.s_[:-step, step:])
            unlike = guide[ahead] - guide[behind]
            weight = 1 / (1 + _dot(unlike, unlike)) ** 2
            total, weights = value.copy(), np.ones_like(value)
            for here, there in ((behind, ahead), (ahead, behind)):
                total[here] += weight * value[there]
                weights[here] += weight
            value = total / weights
    return value
