"""The errors that a user can act on. Anything else that is raised is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class ScdError(Exception):
    """A fault outside the program. Its text is one line: the cause, then the remedy.

    Catch this one to catch all of the errors below.

    Example:
        >>> from scd_edge import Detector, ScdError
        >>> try:
        ...     Detector().encode("missing.jpg")
        ... except ScdError as error:
        ...     print(error)
        missing.jpg does not exist; check the path
    """


class InputError(ScdError, ValueError):
    """An image, video, camera, folder or setting that cannot be used. It is also a ValueError.

    Example:
        >>> from scd_edge import Detector
        >>> Detector(threshold=50)
        Traceback (most recent call last):
        scd_edge.errors.InputError: the threshold is 50; give a value between 0 and 1
    """


class ShapeError(InputError):
    """Two images whose shapes rule out that they show one view."""


class StoreError(InputError):
    """A camera's state that cannot be read."""


class ModelError(ScdError):
    """A model, bundle or back end that is missing, damaged or wrong.

    Example:
        >>> from scd_edge import Detector, ModelError
        >>> try:
        ...     detector = Detector("no-such-model")
        ... except ModelError:
        ...     detector = Detector()
        >>> detector.spec.name
        'scd-nano'
    """


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ScdError(
            f"this needs {error.name}, which is not installed; "
            f"in the scd-edge folder, run: pip install '.[{extra}]'"
        ) from None
