"""Running checks, and wording their results so that they can be pasted into a bug report."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from scd_edge.errors import ScdError
from scd_edge.io.addresses import without_secrets

Status = Literal["ok", "absent", "warn", "FAULT"]
# Each gives a line about its subject, or raises.
Checks = Mapping[str, Callable[[], str]]


@dataclass(frozen=True)
class Diagnosis:
    status: Status
    subject: str
    detail: str  # one line, with no address, password or home folder in it


class AbsentError(Exception):
    """An optional part is not installed, which is no fault."""


class DegradedError(Exception):
    """The product works, but not as well as it could on this machine."""


def diagnose(checks: Checks) -> Iterator[Diagnosis]:
    for subject, check in checks.items():
        status: Status
        try:
            status, detail = "ok", check()
        except AbsentError as error:
            status, detail = "absent", str(error)
        except DegradedError as error:
            status, detail = "warn", str(error)
        except ScdError as error:
            status, detail = "FAULT", str(error)
        except Exception as error:  # showing the real one is this command's job
            status, detail = "FAULT", f"{type(error).__name__}: {error}"
        yield Diagnosis(status, subject, _fit_to_share(detail))


def _fit_to_share(text: str) -> str:
    text = " ".join(text.split()).replace("see: scd doctor", "see docs/guides/jetson.md")
    return without_secrets(re.sub(rf"(?<![\w/]){re.escape(str(Path.home()))}(?=/)", "~", text))
