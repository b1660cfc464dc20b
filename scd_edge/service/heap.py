"""Keeping glibc from hoarding what many threads have freed."""

import ctypes
import platform
import time

M_ARENA_MAX, ARENAS = -8, 2
TRIM_EVERY_S = 3.0


class Heap:
    """Make it before the threads start."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._trimmed_s = time.monotonic()
        if self._libc:
            self._libc.mallopt(M_ARENA_MAX, ARENAS)

    def trim_when_due(self) -> None:
        if self._libc and time.monotonic() > self._trimmed_s + TRIM_EVERY_S:
            self._trimmed_s = time.monotonic()
            self._libc.malloc_trim(0)
