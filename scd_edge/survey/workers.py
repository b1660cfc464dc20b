"""Running a survey's jobs, on this machine's cores or on a Ray cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from scd_edge.detection.detector import Detector
from scd_edge.errors import InputError, ScdError, needs_extra
from scd_edge.io.addresses import without_secrets
from scd_edge.io.cpu import usable_cores
from scd_edge.io.images import open_image

Item = TypeVar("Item")
Result = TypeVar("Result")
Job = Callable[["DetectorChoice", Item], Result]
MOST_THREADS = 8
MOST_PIXELS = 200_000_000  # of the later photos that all threads hold at once


@dataclass(frozen=True)
class DetectorChoice:
    """Enough for any process to open the same detector, which it then keeps."""

    model: str
    backend: str
    threshold: float | None = None
    align: bool = True
    threads: int | None = None
    verify: bool | None = None
    imgsz: int | None = None

    def open(self) -> Detector:
        return _opened(self)


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Future[Any]]
    count: int
    are_remote: bool = False

    def map(
        self, job: Job[Item, Result], choice: DetectorChoice, items: Iterable[Item]
    ) -> Iterator[Result | InputError]:
        """In order. A bad item gives its error, and the rest go on."""
        backend = choice.open().backend.name
        if self.are_remote:
            # Left to choose, workers could differ. Nor is their working folder ours.
            model = (
                str(Path(choice.model).absolute()) if Path(choice.model).exists() else choice.model
            )
            choice = replace(choice, model=model, backend=backend)
        waiting: deque[Future[Any]] = deque()
        for item in items:
            waiting.append(self.submit(_attempt, job, choice, item))
            if len(waiting) > 2 * self.count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def start_workers(ray_address: str | None, photo: Path | None) -> Iterator[Workers]:
    """Fewer of them if this photo, which stands for all, is very large."""
    if ray_address:
        yield from _ray_workers(ray_address)
        return
    count = min(MOST_THREADS, usable_cores())
    if photo:
        with suppress(InputError), open_image(photo) as image:  # its own job will name a fault
            count = max(1, min(count, MOST_PIXELS // (image.width * image.height)))
    with ThreadPoolExecutor(count) as pool:
        yield Workers(pool.submit, count)


def _ray_workers(address: str) -> Iterator[Workers]:
    with needs_extra("ray"):
        import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError):
        raise InputError(
            f"there is no Ray cluster at {without_secrets(address)}; check it with: ray status"
        ) from None
    remote = ray.remote(lambda function, *arguments: function(*arguments))
    try:
        count = max(1, int(ray.cluster_resources().get("CPU", 1)))
        yield Workers(lambda *call: remote.remote(*call).future(), count, are_remote=True)
    except ray.exceptions.RayError as error:
        cause = str(getattr(error, "cause", error)).strip().splitlines()[-1]
        raise ScdError(
            f"a Ray worker failed ({cause}); give each this scd-edge, the model and the folders, "
            "then repeat the command to go on"
        ) from None
    finally:
        ray.shutdown()


@lru_cache(maxsize=2)
def _opened(choice: DetectorChoice) -> Detector:
    return Detector(
        choice.model,
        choice.backend,
        choice.threshold,
        align=choice.align,
        threads=choice.threads,
        verify=choice.verify,
        imgsz=choice.imgsz,
    )


def _attempt(job: Job[Item, Result], choice: DetectorChoice, item: Item) -> Result | InputError:
    try:
        return job(choice, item)
    except InputError as error:
        return error
