"""Whether this machine has an NVIDIA GPU, and what to tell a user whose GPU cannot be used."""

import os
from pathlib import Path

JETSON_RELEASE = Path("/etc/nv_tegra_release")
DESKTOP_DRIVER_FILES = Path("/dev/nvidiactl"), Path("/usr/lib/wsl/lib/libcuda.so")
DEVICES = Path("/dev")


def is_jetson() -> bool:
    return JETSON_RELEASE.is_file()


def is_present() -> bool:
    """It loads no library, because a missing or broken one is what the caller is to report."""
    return is_jetson() or any(path.exists() for path in DESKTOP_DRIVER_FILES)


def is_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def tensorrt_remedy() -> str:
    if is_jetson():
        return (
            "run `sudo apt install nvidia-jetpack`, and make the environment with "
            "`/usr/bin/python3 -m venv --system-site-packages`"
        )
    return "run `pip install '.[cu13]' tensorrt-cu13`, or both with cu12 for a driver below 580"


def cuda_remedy() -> str:
    nodes = [*DEVICES.glob("nvmap"), *DEVICES.glob("dri/renderD*")] if is_jetson() else []
    if not all(os.access(node, os.R_OK | os.W_OK) for node in nodes):
        return "add this user to the video and render groups, and log in again"
    return (
        "with NVIDIA's driver installed, run `pip install '.[cu12]'` on JetPack 6 or with a "
        "driver below 580, and `pip install '.[cu13]'` otherwise"
    )


def unused_warning(fault: object) -> str:
    return f"the NVIDIA GPU is not being used, because {' '.join(str(fault).split())}"
