"""Where a model's name leads: to the files in the wheel, or to the user's exports."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from scd_edge.errors import ModelError

DEFAULT_MODEL = "scd-nano"
VERIFIER = "scd-base"
UNTRAINED = ("dr-tanet", "simsac")
MANIFEST_FILE = "manifest.json"
SHIPPED = Path(__file__).parents[1] / "shipped"


def data_folder() -> Path:
    return user_data_path("scd-edge")


def cache_folder() -> Path:
    return user_cache_path("scd-edge")


def state_folder() -> Path:
    return data_folder() / "state"


def exports_folder() -> Path:
    return data_folder() / "models"


def shipped_weights() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}


def find_bundle(model: str | os.PathLike[str]) -> Path:
    """A name or a folder -> a bundle. A shipped name always means the shipped bundle."""
    named = named_bundles()
    if isinstance(model, str) and model in named:
        return named[model]
    if (Path(model) / MANIFEST_FILE).is_file():
        return Path(model)
    if Path(model).is_file():
        raise ModelError(
            f"{model} is not a bundle folder; make one with: scd-export --weights FILE"
        )
    if model in shipped_weights():
        raise ModelError(f"{model} has not been exported yet; run: scd-export --model {model}")
    if model in UNTRAINED:
        raise ModelError(f"{model} comes with no trained weights; run: {how_to_train(str(model))}")
    raise ModelError(
        f"there is no model {str(model)!r}; give a folder that scd-export wrote, "
        f"or one of: {', '.join(named)}"
    )


def find_weights(weights: str) -> Path:
    """A shipped model's name, or a path -> a PyTorch checkpoint."""
    shipped = shipped_weights()
    if weights in shipped:
        return shipped[weights]
    if not Path(weights).is_file():
        raise ModelError(
            f"there are no trained weights for {weights!r}; give a file that `scd train` wrote, "
            f"or one of: {', '.join(shipped)}"
        )
    return Path(weights)


def how_to_train(model: str) -> str:
    """A command line that needs no data set."""
    return (
        f"scd render --out renders && scd train --model {model} --data renders --out runs/{model} "
        f"&& scd-export --weights runs/{model}/weights.safetensors"
    )


def exports_of(weights_sha256: str) -> list[Path]:
    manifests = sorted(exports_folder().glob(f"[!.]*/{MANIFEST_FILE}"))
    return [path.parent for path in manifests if weights_sha256.encode() in path.read_bytes()]


def named_bundles() -> dict[str, Path]:
    return {
        manifest.parent.name: manifest.parent
        for root in (exports_folder(), SHIPPED)
        for manifest in sorted(root.glob(f"[!.]*/{MANIFEST_FILE}"))
    }
