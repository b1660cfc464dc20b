"""A checkpoint in eager PyTorch on the CPU: the reference that bundles are held against."""

import numpy as np
import torch

from scd_edge.backends.base import Backend
from scd_edge.models.checkpoint import Checkpoint


class TorchBackend(Backend):
    name = "torch"
    precision = "fp32"

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._network = checkpoint.network
        self.spec = checkpoint.spec

    @torch.inference_mode()
    def run_encoder(self, images: np.ndarray) -> np.ndarray:
        return self._network.encode(torch.tensor(images)).to(torch.uint8).contiguous().numpy()

    @torch.inference_mode()
    def run_comparer(self, differences: np.ndarray) -> np.ndarray:
        return self._network.decode(torch.from_numpy(differences).float()).numpy()
