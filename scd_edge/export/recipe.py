"""The settings of an export."""

from scd_edge.bundle import Target
from scd_edge.catalogue import DEFAULT_MODEL
from scd_edge.images import WORKING_SIDE
from scd_edge.settings import Settings
from scd_edge.spec import Precision, WorkingSide


class ExportRecipe(Settings):
    model: str = DEFAULT_MODEL
    precision: Precision = "fp16"
    # For TensorRT's graphs, where that should differ from the CPU's.
    gpu_precision: Precision | None = None
    imgsz: WorkingSide = WORKING_SIDE

    @property
    def targets(self) -> dict[Target, Precision]:
        return {"cpu": self.precision, "tensorrt": self.gpu_precision or self.precision}
