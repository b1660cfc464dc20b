"""A Jetson Orin in its default power mode, for whole commands: a folder to put on PYTHONPATH.

TensorRT and CUDA are the stand-ins of gpu_stand_in.py. Four of the twelve cores are off, and
importing `onnxruntime` aborts the process, as it does there.

    python tests/jetson_stand_in.py FOLDER
"""

import sys
from pathlib import Path

SITE = """
import os, sys, time
from pathlib import Path

here, search_path = Path(__file__).parent, sys.path[:]
sys.path[:] = [{tests!r}, *(entry for entry in search_path if entry != str(here))]
import gpu_stand_in

sys.path[:] = search_path
machine = gpu_stand_in.install_for_good()
sys.modules["openvino"] = None

from scd_edge.inference.backends import nvidia, onnx_runtime

nvidia.JETSON_RELEASE, onnx_runtime.CORES = here / "nv_tegra_release", here
"""


def write_jetson(folder, statements=""):
    """`statements` run as each Python starts, the engine builder's too, and may spoil `machine`."""
    files = {
        "sitecustomize.py": SITE.format(tests=str(Path(__file__).resolve().parent)) + statements,
        "onnxruntime.py": "import os; os.abort()",
        "nv_tegra_release": "# R36 (release), REVISION: 4.3",
        "online": "0-7",
        "present": "0-11",
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")
    return folder.resolve()


if __name__ == "__main__":
    write_jetson(Path(sys.argv[1]))
