"""Copies of the encoders that made a history's codes, so that the codes outlive an upgrade."""

from pathlib import Path

import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.inference.bundle import CHECK_FILE, graph_file, parts_of, write_bundle
from scd_edge.inference.catalogue import MANIFEST_FILE
from scd_edge.io.images import resize
from scd_edge.monitor.models import open_detector
from scd_edge.service.store.moments import Moment

# By id, for all cameras, which after an upgrade each have a copy of the same one.
_opened: dict[str, Detector] = {}


class Encoders:
    def __init__(self, store_folder: Path) -> None:
        self._folder = store_folder / "encoders"

    def keep(self, detector: Detector) -> None:
        backend, folder = detector.backend, self._folder / detector.encoder_id
        if not (folder / MANIFEST_FILE).is_file():
            assert backend.bundle is not None
            files = {
                graph_file("cpu", part): backend.bundle.graph(backend.target, part)
                for part in parts_of(backend.spec)
            }
            files[CHECK_FILE] = backend.bundle.read(CHECK_FILE)
            write_bundle(folder, detector.spec, {"cpu": backend.precision}, files)

    def detector(self, encoder: str) -> Detector:
        if encoder not in _opened:
            _opened[encoder] = open_detector(self._folder / encoder, "onnxruntime", verify=False)
        return _opened[encoder]

    def encode(self, picture: np.ndarray, like: Moment) -> np.ndarray:
        detector = self.detector(like.encoder)
        size = like.columns * detector.spec.cell_px, like.rows * detector.spec.cell_px
        return detector.backend.encode(resize(picture, size))
