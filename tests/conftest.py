import json
import os
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest
from commands import succeed
from media import save_image
from servers import HttpPeer, Listener, Run, mosquitto, program

from scd_edge import Detector
from scd_edge.inference.catalogue import exports_folder
from scd_edge.io.sources.demo import DemoScene

NEED_THE_EXTRAS = [
    *("adapt_command", "backends", "engine_builds", "export_command", "graph_check", "lswvanet"),
    *("paper_models", "paper_networks", "render", "tensorrt", "train_command"),
    *("datasets", "described_training"),
]
# huggingface_hub's client overflows on the timeouts of years that some mirrors ask for.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "3600"
os.environ["OMP_WAIT_POLICY"] = "passive"  # spinning threads would starve the other test process
collect_ignore = [] if find_spec("torch") else [f"test_{name}.py" for name in NEED_THE_EXTRAS]


@pytest.fixture(scope="session", autouse=True)
def base_install(tmp_path_factory):
    """What `auto` chooses must not depend on the machine, so it sees no OpenVINO and no GPU."""
    folder = tmp_path_factory.mktemp("base-install")
    (folder / "sitecustomize.py").write_text(
        "import sys; sys.modules.update(openvino=None, tensorrt=None)"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder))
        cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(cache / "huggingface")))
        yield


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    """Commands write to the working, data and cache folders; keep them away from the user's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache-home"))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SCD_DATA"):
        pytest.skip("SCD_DATA does not name the folder of real images and clips")
    return Path(os.environ["SCD_DATA"]).resolve()


def render(tmp_path_factory, *options):
    if not find_spec("mitsuba"):
        pytest.skip("scd render needs the train extra")
    out = tmp_path_factory.mktemp("rendered")
    succeed("scd", "render", "--out", out, "--width", 256, *options)
    return out


@pytest.fixture(scope="session")
def rendered_pairs(tmp_path_factory):
    """Labelled pairs in `changed/` and `unchanged/`, which need no SCD_DATA."""
    return render(tmp_path_factory, "--scenes", 0, "--test-scenes", 8) / "test"


@pytest.fixture(scope="session")
def rendered_day(tmp_path_factory):
    """A clip of 24 hours, and the truth about it."""
    days = render(tmp_path_factory, "--days", 1, "--frame-every", 600) / "days"
    return days / "0000.mp4", json.loads((days / "events.json").read_text())["0000.mp4"]


@pytest.fixture(scope="session")
def detector():
    return Detector(backend="onnxruntime")


@pytest.fixture(scope="session")
def lswvanet_export(tmp_path_factory, base_install):
    """What `scd-export --model lswvanet-hl` did, at a size that is quick, and its bundle."""
    pytest.importorskip("torch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("lswvanet")))
        result = succeed("scd-export", "--model", "lswvanet-hl", "--imgsz", 256)
        return result, exports_folder() / shlex.split(result.stdout)[2]


@pytest.fixture
def gpu(monkeypatch):
    for module in ("tensorrt_rtx_bindings", "cuda.bindings"):
        pytest.importorskip(module, reason="NVIDIA's bindings are for x86-64 Linux")
    import gpu_stand_in

    return gpu_stand_in.install(monkeypatch)


@pytest.fixture(scope="session")
def empty_yard():
    return DemoScene().draw(0)


@pytest.fixture(scope="session")
def yard_with_box():
    """The same view at dusk, with the box."""
    return DemoScene().draw(40)


@pytest.fixture
def photos(tmp_path, empty_yard, yard_with_box):
    before = save_image(empty_yard, tmp_path / "before.png")
    return before, save_image(yard_with_box, tmp_path / "after.png")


@pytest.fixture
def peer():
    """An HTTP camera and webhook."""
    server = HttpPeer()
    yield server
    server.stop()


@pytest.fixture
def broker(tmp_path):
    server, listeners = mosquitto(tmp_path), []
    server.listen = lambda: listeners.append(Listener(server.port)) or listeners[-1]
    yield server
    for listener in listeners:
        listener.client.disconnect()
        listener.client.loop_stop()
    server.stop()


@pytest.fixture
def start(monkeypatch):
    """Starts `scd-run`, and kills what a test leaves running."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    runs = []
    yield lambda *arguments, **options: runs.append(Run(*arguments, **options)) or runs[-1]
    for run in runs:
        run.kill()


@pytest.fixture
def watch_yard(start, peer):
    """Starts `scd-run` on the peer's camera, with a short dwell."""
    usual = ["--camera", f"yard={peer.url}/mjpeg", "--dwell", 1, "--listen", 0]
    return lambda *arguments, **options: start(*usual, *arguments, **options)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=["--no-proxy-server"]
        )


@pytest.fixture
def page(browser):
    context, faults = browser.new_context(viewport={"width": 1200, "height": 800}), []
    tab = context.new_page()
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: dialog.type == "confirm" or faults.append(dialog.message))
    yield tab
    context.close()
    assert faults == []
