"""How a source of frames is to be read."""

from typing import Annotated, Literal

from pydantic import Field, FilePath, SecretStr

from scd_edge.io.sources.folder_settings import FolderSettings

SidePx = Annotated[int, Field(ge=16, le=8192)]


class SourceSettings(FolderSettings):
    user: str | None = None
    password: SecretStr | None = None
    transport: Literal["tcp", "udp"] = "tcp"
    check_certificate: bool = True
    certificate: FilePath | None = None  # None: the system's
    fps: Annotated[float, Field(gt=0, le=1000)] = 5
    decoder: Literal["auto", "software"] = "auto"  # of a network camera's H.264 or HEVC
    resolution: tuple[SidePx, SidePx] | None = None  # width and height of a USB or CSI camera
