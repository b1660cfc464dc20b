"""The processes of a run: one, or those that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn

from scd_edge.errors import InputError


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    def data_parallel(self, module: nn.Module) -> nn.Module:
        """Its gradients become the mean of every process's."""
        if self.count == 1:
            return module
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)

    def broadcast(self, value: float) -> float:
        """The first process's value, so that all of them stop at one step."""
        tensor = torch.tensor(value, dtype=torch.float64, device=self.device)
        if self.count > 1:
            distributed.broadcast(tensor, 0)
        return tensor.item()


@contextmanager
def join_processes() -> Iterator[Processes]:
    has_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if has_gpu else "cpu")
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(device)
        return
    if has_gpu:
        if device.index >= torch.cuda.device_count():
            raise InputError("there are more processes than GPUs; lower --nproc-per-node")
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if has_gpu else "gloo")
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
