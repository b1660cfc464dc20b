"""An event's line with what a person needs of it: a sentence, a link and a picture."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from scd_edge.errors import InputError
from scd_edge.monitor.jpeg import from_jpeg, to_jpeg
from scd_edge.service.config import topic_name
from scd_edge.service.pictures.comparison import before_and_after
from scd_edge.service.protocol import CameraHandle
from scd_edge.service.store.outbox import Line
from scd_edge.service.wording import sentence


@dataclass(frozen=True)
class Alert:
    """It is made as it is sent, so it has the present names, address and privacy masks."""

    line: Line
    camera: CameraHandle
    page: str | None  # the page's address

    @property
    def is_news(self) -> bool:
        """False for an end that its user has brought about."""
        return self.line.get("reason") in (None, "restored")

    @property
    def text(self) -> str:
        status = self.camera.status()
        return sentence(self.line, status.title, status.areas.zones)

    @property
    def url(self) -> str | None:
        path = f"camera/{topic_name(self.camera.name)}/event/{self.line['id']}"
        return self.page and f"{self.page.rstrip('/')}/{path}"

    def to_dict(self) -> Line:
        return self.line | {"text": self.text, "url": self.url}


def comparison(camera: CameraHandle, line: Line) -> bytes | None:
    """A JPEG of how a change came, or of how it was undone."""

    def stored(which: Literal["before", "after", "end"]) -> bytes:
        return camera.event_picture(line["id"], which) or b""

    if line["kind"] == "change":
        is_undone = line.get("reason") == "restored"
        both = (
            (stored("after"), stored("end")) if is_undone else (stored("before"), stored("after"))
        )
        with suppress(InputError):  # an alert must go out even without its picture
            before, after = map(from_jpeg, both)
            return to_jpeg(before_and_after(before, after, line["box"]))
    return None
