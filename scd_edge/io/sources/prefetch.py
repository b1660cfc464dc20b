"""Decoding the next frame of a recording while this one is analysed."""

import threading
from collections.abc import Generator, Iterator
from queue import SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
AHEAD = 2
LONGEST_WAIT_TO_CLOSE_S = 2.0


def read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, none of which may be None, and the same error at the same place."""
    coming: SimpleQueue[Item | BaseException | None] = SimpleQueue()
    room, closed = threading.Semaphore(AHEAD), threading.Event()

    def read() -> None:
        try:
            while room.acquire() and not closed.is_set():
                coming.put(next(items, None))
        except BaseException as error:
            coming.put(error)

    # Not an executor's thread, which Python waits for at exit: a pipe or a mount can hang for ever.
    reader = threading.Thread(target=read, name="read", daemon=True)
    reader.start()
    try:
        while (item := coming.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            room.release()
            yield item
    finally:
        closed.set()
        room.release()
        reader.join(LONGEST_WAIT_TO_CLOSE_S)
