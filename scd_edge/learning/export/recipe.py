"""The settings of an export."""

from scd_edge.inference.bundle import Target
from scd_edge.inference.catalogue import DEFAULT_MODEL
from scd_edge.inference.spec import Precision, WorkingSide
from scd_edge.io.images import WORKING_SIDE
from scd_edge.io.settings import Settings


class ExportRecipe(Settings):
    model: str = DEFAULT_MODEL
    precision: Precision = "fp16"
    # For TensorRT's graphs, where that should differ from the CPU's.
    gpu_precision: Precision | None = None
    cpu_only: bool = False  # leave TensorRT's graphs out
    imgsz: WorkingSide = WORKING_SIDE

    @property
    def targets(self) -> dict[Target, Precision]:
        if self.cpu_only:
            return {"cpu": self.precision}
        return {"cpu": self.precision, "tensorrt": self.gpu_precision or self.precision}
