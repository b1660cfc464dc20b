"""Decoding the next frame of a recording while this one is analysed."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
AHEAD = 2


def read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, none of which may be None, and the same error at the same place."""
    with ThreadPoolExecutor(1, "read") as reader:
        coming = deque(reader.submit(next, items, None) for _ in range(AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item
