"""An exported model: ONNX graphs for each target, a manifest, and a known answer."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from scd_edge.errors import ModelError
from scd_edge.inference.catalogue import MANIFEST_FILE
from scd_edge.inference.spec import Date, ModelSpec, Precision, SignatureKind
from scd_edge.io.files import write_whole
from scd_edge.io.settings import Settings

FORMAT_VERSION = 3
CHECK_FILE = "check.npz"
CALIBRATION_FILE = "calibration.json"

Shape = tuple[int, ...]
Target = Literal["cpu", "tensorrt"]
Part = Literal["encoder", "before_encoder", "comparer"]
COMPARER_INPUTS: dict[SignatureKind, tuple[str, ...]] = {
    "bits": ("differences",),
    "vectors": ("before", "after"),
}


class Manifest(Settings):
    """What a bundle holds: the model, each target's precision, and each file's checksum."""

    format_version: int
    model: ModelSpec
    precision: dict[Target, Precision]
    sha256: dict[str, str]


class Bundle:
    """A folder that `scd-export` wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / MANIFEST_FILE
        try:
            values = json.loads(path.read_bytes())
            if values["format_version"] > FORMAT_VERSION:
                raise ModelError(f"{folder} was exported by a newer scd-edge; upgrade this one")
            self.manifest = Manifest.model_validate(values)
        except (ValueError, KeyError, TypeError):
            raise ModelError(f"{path} is not a valid manifest; export the model again") from None

    def read(self, name: str) -> bytes:
        """One of the bundle's files, checked against the manifest."""
        path = self.folder / name
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256.get(name):
            raise ModelError(f"{path} is missing or damaged; copy or export the bundle again")
        return content

    def precision(self, target: Target) -> Precision:
        if target not in self.manifest.precision:
            raise ModelError(f"{self.folder} has no {target} graphs; export the model again")
        return self.manifest.precision[target]

    def graph(self, target: Target, part: Part) -> bytes:
        return self.read(graph_file(target, part))


def parts_of(spec: ModelSpec) -> tuple[Part, ...]:
    return ("encoder", "before_encoder", "comparer") if spec.dated else ("encoder", "comparer")


def encoder_part(spec: ModelSpec, date: Date) -> Part:
    return "before_encoder" if spec.dated and date == "before" else "encoder"


def graph_file(target: Target, part: Part) -> str:
    return f"{target}/{part}.onnx"


def input_names(spec: ModelSpec, part: Part) -> tuple[str, ...]:
    return COMPARER_INPUTS[spec.signature] if part == "comparer" else ("image",)


def input_shape(spec: ModelSpec, part: Part, size_wh: tuple[int, int]) -> Shape:
    """The shape of each of a graph's inputs, for images of this working size."""
    width, height = size_wh
    if part == "comparer":
        return 1, height // spec.cell_px, width // spec.cell_px, spec.channels
    return 1, height, width, 3


def write_bundle(
    folder: Path, spec: ModelSpec, precision: dict[Target, Precision], files: dict[str, bytes]
) -> None:
    """Other files in the folder are left alone. The manifest goes last."""
    for name, content in files.items():
        write_whole(folder / name, content)
    sha256 = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}
    manifest = Manifest(
        format_version=FORMAT_VERSION, model=spec, precision=precision, sha256=sha256
    )
    write_whole(folder / MANIFEST_FILE, f"{manifest.model_dump_json(indent=2)}\n".encode())
