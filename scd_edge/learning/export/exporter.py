"""The steps of an export. Nothing reaches its folder until it agrees with PyTorch."""

import logging
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from scd_edge.errors import InputError, ModelError
from scd_edge.inference.backends.onnx_runtime import OnnxRuntimeBackend, import_onnxruntime
from scd_edge.inference.bundle import (
    CALIBRATION_FILE,
    CHECK_FILE,
    Bundle,
    Part,
    Target,
    graph_file,
    parts_of,
    write_bundle,
)
from scd_edge.inference.catalogue import DEFAULT_MODEL, MANIFEST_FILE
from scd_edge.inference.known_answer import known_answer_file, usual_sizes
from scd_edge.inference.spec import Precision
from scd_edge.learning.export.calibration import Calibration, calibrate, shipped_calibration
from scd_edge.learning.export.code_limits import fitted_limits
from scd_edge.learning.export.cost import count_cost
from scd_edge.learning.export.graphs import build_graph
from scd_edge.learning.export.parity import FLOORS, collect_answers, measure_agreement
from scd_edge.learning.export.recipe import ExportRecipe
from scd_edge.learning.export.samples import (
    Sample,
    drawn_pairs,
    labelled_pairs,
    real_pairs,
    with_plain_change,
)
from scd_edge.learning.export.tracing import trace
from scd_edge.learning.models.checkpoint import Checkpoint
from scd_edge.learning.torch_backend import TorchBackend

log = logging.getLogger(__name__)

KNOWN_ANSWER_SIDE = 160
REAL_PAIRS_CHECKED = 8


def export(checkpoint: Checkpoint, recipe: ExportRecipe, out: Path, data: Path | None) -> None:
    """Write the bundle to `out`. `data` holds real images, to calibrate and check it on."""
    require_replaceable(out)
    import_onnxruntime()  # which the checks need, so fail before the work if it cannot be had
    spec = checkpoint.spec.model_copy(update={"working_side": recipe.imgsz})
    if spec.name == DEFAULT_MODEL and spec.trained:  # a monitor reads no other model's codes
        limits = fitted_limits(TorchBackend(checkpoint).encode)
        spec = spec.model_copy(update={"code_limits": limits})
    drawn = drawn_pairs(recipe.imgsz)
    real = real_pairs(data, recipe.imgsz) if data else []
    try:
        labelled = labelled_pairs(data, recipe.imgsz) if data else []
    except InputError as error:  # its pictures still serve to calibrate
        log.warning("the F1 lost is not measured: %s", str(error).rsplit("; ", 1)[0])
        labelled = []
    needs_ranges = "int8" in recipe.targets.values()
    calibration = shipped_calibration(spec) if needs_ranges and spec.trained and not real else None

    cost = count_cost(checkpoint.network, recipe.imgsz)
    log.info("%s: %s at %dx%d", spec.name, cost, recipe.imgsz, recipe.imgsz)
    bodies = trace(checkpoint.network)
    if calibration:
        log.info("INT8 ranges from %d images, as shipped", calibration.images)
    elif needs_ranges:
        log.info("INT8 ranges from %d images", len(real or drawn))
        calibration = calibrate(checkpoint, bodies, real or drawn)
    files = bundle_files(checkpoint, bodies, recipe.targets, calibration, usual_sizes(recipe.imgsz))

    with TemporaryDirectory() as draft:
        write_bundle(Path(draft), spec, recipe.targets, files)
        samples = drawn + (labelled or list(map(with_plain_change, real[:REAL_PAIRS_CHECKED])))
        _require_agreement(Bundle(Path(draft)), TorchBackend(checkpoint), samples)
    write_bundle(out, spec, recipe.targets, files)


def bundle_files(
    checkpoint: Checkpoint,
    bodies: dict[Part, onnx.ModelProto],
    targets: dict[Target, Precision],
    calibration: Calibration | None,
    known_sizes: Iterable[tuple[int, int]] = (),
) -> dict[str, bytes]:
    """Every file but the manifest. At `known_sizes`, engines get an exact answer to meet."""
    files = {
        graph_file(target, part): build_graph(
            bodies[part], part, checkpoint.spec, target, precision, calibration
        )
        for target, precision in targets.items()
        for part in bodies
    }
    if calibration:
        files[CALIBRATION_FILE] = f"{calibration.model_dump_json(indent=1)}\n".encode()
    original, known = TorchBackend(checkpoint), drawn_pairs(KNOWN_ANSWER_SIDE)[0]
    check = known_answer_file(known.before, known.after, original.compare_images, known_sizes)
    return files | {CHECK_FILE: check}


def require_replaceable(out: Path) -> None:
    manifest = out / MANIFEST_FILE
    if out.is_file() or (manifest.is_file() and b"weights_sha256" not in manifest.read_bytes()):
        raise InputError(
            f"{out} already holds something that is not a bundle; choose another --out"
        )


def _require_agreement(bundle: Bundle, original: TorchBackend, samples: list[Sample]) -> None:
    expected, manifest = collect_answers(original, samples), bundle.manifest
    parts = parts_of(manifest.model)
    # Without INT8, the two targets have the very same graphs.
    twins: dict[tuple[str, ...], list[Target]] = {}
    for target in manifest.precision:
        graphs = tuple(manifest.sha256[graph_file(target, part)] for part in parts)
        twins.setdefault(graphs, []).append(target)
    for targets in twins.values():
        exported = OnnxRuntimeBackend(bundle, targets[0])
        precision, names = exported.precision, " and ".join(targets)
        found = collect_answers(exported, samples)
        agreement = measure_agreement(found, expected)
        if not agreement.meets(FLOORS[precision]) and manifest.model.trained:
            raise ModelError(
                f"the {precision} graphs for {names} disagree with PyTorch ({agreement}; needed: "
                f"{FLOORS[precision]}), so nothing was written; use a higher --precision, "
                "or for int8 more varied --data"
            )
        exported.check_against(bundle)
        megabytes = sum(len(bundle.graph(targets[0], part)) for part in parts) / 1e6
        log.info("%s, %s: %.1f MB; against PyTorch: %s", names, precision, megabytes, agreement)
        if found.f1 is not None and expected.f1 is not None:
            count = sum(sample.mask is not None for sample in samples)
            figures = f"{found.f1:.3f}, and PyTorch's {expected.f1:.3f}"
            log.info(
                "F1 lost on %d labelled pairs: %.3f (%s)", count, expected.f1 - found.f1, figures
            )
