"""How a source of frames is to be read."""

from typing import Annotated, Literal

from pydantic import Field, FilePath, SecretStr

from scd_edge.io.sources.folder_settings import FolderSettings


class SourceSettings(FolderSettings):
    user: str | None = None
    password: SecretStr | None = None
    transport: Literal["tcp", "udp"] = "tcp"
    check_certificate: bool = True
    certificate: FilePath | None = None  # None: the system's
    fps: Annotated[float, Field(gt=0, le=1000)] = 5
