"""The steps of an export. Nothing reaches its folder until it agrees with PyTorch."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from scd_edge.backends.onnx_runtime import OnnxRuntimeBackend
from scd_edge.backends.pytorch import TorchBackend
from scd_edge.bundle import (
    CALIBRATION_FILE,
    CHECK_FILE,
    PARTS,
    Bundle,
    graph_file,
    known_answer_file,
    write_bundle,
)
from scd_edge.catalogue import MANIFEST_FILE
from scd_edge.errors import InputError, ModelError
from scd_edge.export.calibration import calibrate, shipped_calibration
from scd_edge.export.graphs import build_graph
from scd_edge.export.parity import FLOORS, measure_agreement
from scd_edge.export.recipe import ExportRecipe
from scd_edge.export.samples import ImagePair, drawn_pairs, real_pairs
from scd_edge.export.tracing import trace
from scd_edge.models.checkpoint import Checkpoint

log = logging.getLogger(__name__)

KNOWN_ANSWER_SIDE = 160
REAL_PAIRS_CHECKED = 8


def export(checkpoint: Checkpoint, recipe: ExportRecipe, out: Path, data: Path | None) -> None:
    _require_replaceable(out)
    spec = checkpoint.spec.model_copy(update={"working_side": recipe.imgsz})
    real = real_pairs(data, recipe.imgsz) if data else []
    needs_ranges = "int8" in recipe.targets.values()
    calibration = shipped_calibration(spec) if needs_ranges and not real else None

    bodies = trace(checkpoint.network)
    if needs_ranges and real:
        calibration = calibrate(checkpoint, bodies, real)
    files = {
        graph_file(target, part): build_graph(
            bodies[part], part, spec, target, precision, calibration
        )
        for target, precision in recipe.targets.items()
        for part in PARTS
    }
    if calibration:
        log.info("INT8 ranges from %d images%s", calibration.images, "" if real else ", as shipped")
        files[CALIBRATION_FILE] = f"{calibration.model_dump_json(indent=1)}\n".encode()
    original = TorchBackend(checkpoint)
    before, after = drawn_pairs(KNOWN_ANSWER_SIDE)[0]
    answer = original.compare(original.encode(before), original.encode(after))
    files[CHECK_FILE] = known_answer_file(before, after, answer)

    with TemporaryDirectory() as draft:
        write_bundle(Path(draft), spec, recipe.targets, files)
        pairs = drawn_pairs(recipe.imgsz) + real[:REAL_PAIRS_CHECKED]
        _require_agreement(Bundle(Path(draft)), original, pairs)
    write_bundle(out, spec, recipe.targets, files)


def _require_replaceable(out: Path) -> None:
    manifest = out / MANIFEST_FILE
    if out.is_file() or (manifest.is_file() and b"weights_sha256" not in manifest.read_bytes()):
        raise InputError(
            f"{out} already holds something that is not a bundle; choose another --out"
        )


def _require_agreement(bundle: Bundle, original: TorchBackend, pairs: list[ImagePair]) -> None:
    for target, precision in bundle.manifest.precision.items():
        exported = OnnxRuntimeBackend(bundle, target)
        agreement = measure_agreement(exported, original, pairs)
        if not agreement.meets(FLOORS[precision]):
            raise ModelError(
                f"the {precision} graphs for {target} disagree with PyTorch ({agreement}; needed: "
                f"{FLOORS[precision]}), so nothing was written; use a higher --precision, "
                "or for int8 more varied --data"
            )
        exported.check_against(bundle)
        megabytes = sum(len(bundle.graph(target, part)) for part in PARTS) / 1e6
        log.info("%s, %s: %.1f MB; against PyTorch: %s", target, precision, megabytes, agreement)
