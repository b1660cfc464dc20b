"""Ray tracing with Mitsuba: which surface each pixel sees, and how much of a light reaches it.

Every mesh is white to Mitsuba. Textures are looked up afterwards, so that lights are denoised
without blurring them, and stored once for all lights.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import drjit
import mitsuba
import numpy as np

from scd_edge.learning.data.rendering.camera import Camera
from scd_edge.learning.data.rendering.materials import TILE_PX, Material
from scd_edge.learning.data.rendering.shapes import Shape, points_of

mitsuba.set_variant("scalar_rgb")
mi: Any = mitsuba  # its stubs describe no variant in particular

OVERSAMPLING = 2  # of surfaces, along each side
AMBIENT_RAYS = 20  # for every fourth pixel
MIP_LEVELS = 7
SKY_M = 1e5
# Mitsuba seeds its samples by block, and would choose their size by the number of threads.
_BLOCKS = {"block_size": 32}

Window = tuple[int, int, int, int]  # left, top, width and height, in pixels


class Samples(NamedTuple):
    """What is seen through a window, at OVERSAMPLING times its size."""

    albedo: np.ndarray
    normal: np.ndarray
    depth: np.ndarray  # SKY_M where nothing is
    gloss: np.ndarray
    surface: np.ndarray


def use_threads(count: int) -> None:
    drjit.set_thread_count(count)
    cv2.setNumThreads(count)


class Mesh:
    def __init__(self, shape: Shape) -> None:
        self._materials = list(dict.fromkeys(part.material for part in shape))
        numbers = {material: number for number, material in enumerate(self._materials)}
        self._material_of = np.repeat(
            [numbers[part.material] for part in shape], [len(part.triangles) for part in shape]
        )
        starts = np.cumsum([0, *(len(part.points) for part in shape)])
        triangles = [part.triangles + start for part, start in zip(shape, starts, strict=False)]
        uv = np.concatenate([part.uv_m / part.material.tile_m for part in shape])

        self.native = mi.Mesh(
            "mesh",
            np.concatenate(triangles).astype(np.uint32),
            points_of(shape).astype(np.float32),
            texcoords=uv.astype(np.float32),
        )
        white = {"type": "diffuse", "reflectance": 1.0}
        self.native.set_bsdf(_load({"type": "twosided", "bsdf": white}))

    def seen(self, camera: Camera, window: Window) -> Samples:
        aovs = {"type": "aov", "aovs": "n:sh_normal,uv:uv,i:prim_index,d:depth"}
        sensor = _sensor(camera, OVERSAMPLING, window)
        found = _render([self], None, aovs, sensor)[..., 3:]  # they follow an RGB image
        normal, uv, depth = found[..., :3].copy(), found[..., 3:5], found[..., 6].copy()
        number, is_sky = self._material_of[found[..., 5].astype(np.int32)], depth == 0
        depth[is_sky] = SKY_M

        def each(values: Sequence[Any], kind: type = np.float32) -> np.ndarray:
            return np.array(values, kind).take(number, axis=0)

        texel_m = each([material.tile_m / TILE_PX for material in self._materials])
        # Halfway between the two sides of a slanted sample's footprint.
        slant = np.sqrt(np.abs(normal @ camera.axes[2].astype(np.float32)).clip(0.1))
        footprint = depth / (camera.focal_px * OVERSAMPLING * slant * texel_m)
        albedo = _textured(self._materials, number, uv, footprint)
        albedo *= each([material.colour for material in self._materials])
        albedo[is_sky] = 0
        gloss = each([material.gloss for material in self._materials])
        surface = each([material.surface for material in self._materials], np.uint8) * ~is_sky
        return Samples(albedo, normal, depth, gloss, surface)


def sunlight(meshes: list[Mesh], camera: Camera, towards: np.ndarray) -> np.ndarray:
    """The cosine at each pixel, or 0 in shadow."""
    sun = {"type": "directional", "direction": (-towards).tolist(), "irradiance": np.pi}
    return _direct(meshes, camera, sun)


def lamplight(meshes: list[Mesh], camera: Camera, at: np.ndarray) -> np.ndarray:
    """The cosine over the squared distance, or 0 in shadow."""
    return _direct(meshes, camera, {"type": "point", "position": at.tolist(), "intensity": np.pi})


def skylight(meshes: list[Mesh], camera: Camera) -> np.ndarray:
    """The share of the sky that each point sees. It is noisy, and at half the camera's size."""
    integrator = {"type": "direct", "emitter_samples": 0, "bsdf_samples": AMBIENT_RAYS}
    sensor = _sensor(camera, 0.5, sampler={"type": "independent"})
    return _render(meshes, {"type": "constant"}, integrator, sensor)[..., 0]


def _direct(meshes: list[Mesh], camera: Camera, light: dict[str, Any]) -> np.ndarray:
    integrator = {"type": "direct", "emitter_samples": 1, "bsdf_samples": 0}
    return _render(meshes, light, integrator, _sensor(camera, 1))[..., 0].copy()


def _render(
    meshes: list[Mesh], light: dict[str, Any] | None, integrator: dict[str, Any], sensor: Any
) -> np.ndarray:
    parts = {f"mesh{number}": mesh.native for number, mesh in enumerate(meshes)}
    scene = _load({"type": "scene", **parts, **({"light": light} if light else {})})
    return np.array(mi.render(scene, sensor=sensor, integrator=_load(integrator | _BLOCKS), spp=1))


def _load(description: dict[str, Any]) -> Any:
    # Loading in parallel never ends when Mitsuba has one thread.
    return mi.load_dict(description, parallel=False, optimize=False)


def _sensor(
    camera: Camera, zoom: float, window: Window | None = None, sampler: dict[str, Any] | None = None
) -> Any:
    """Its samples are at the pixels' centres, unless it has a sampler."""
    names = "width", "height", "crop_offset_x", "crop_offset_y", "crop_width", "crop_height"
    lengths = (*camera.size_wh, *(window or (0, 0, *camera.size_wh)))
    film = {name: int(length * zoom) for name, length in zip(names, lengths, strict=True)}
    pose = [vector.tolist() for vector in (camera.eye, camera.target, -camera.axes[1])]
    return _load(
        {
            "type": "perspective",
            "fov": camera.fov_deg,
            "to_world": mi.ScalarTransform4f().look_at(*pose),
            "film": {"type": "hdrfilm", "rfilter": {"type": "box"}, **film},
            "sampler": sampler or {"type": "stratified", "jitter": False, "sample_count": 1},
        }
    )


def _textured(
    materials: list[Material], number: np.ndarray, uv: np.ndarray, footprint: np.ndarray
) -> np.ndarray:
    """Look each sample up in an atlas: a row for each texture, with its mip levels side by side."""
    textures = {id(material.texture): material.texture for material in materials}
    atlas = np.zeros((len(textures), TILE_PX, 2 * TILE_PX, 3), np.float32)
    for row, texture in zip(atlas, textures.values(), strict=True):
        level: np.ndarray = np.ascontiguousarray(texture, np.float32)
        for side in TILE_PX >> np.arange(MIP_LEVELS):
            level = cv2.resize(level, (side, side), interpolation=cv2.INTER_AREA)
            row[:side, 2 * (TILE_PX - side) : 2 * TILE_PX - side] = level
    tops = {key: row * TILE_PX for row, key in enumerate(textures)}
    top = np.array([tops[id(material.texture)] for material in materials], np.float32)[number]
    sides = TILE_PX / np.exp2(np.log2(footprint).round().clip(0, MIP_LEVELS - 1))
    u, v = cv2.split(uv - np.floor(uv))
    x, y = 2 * (TILE_PX - sides) + u * (sides - 1), top + v * (sides - 1)
    flat = atlas.reshape(-1, 2 * TILE_PX, 3)
    return cv2.remap(flat, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)
