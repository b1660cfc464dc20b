"""Models that release 0.4.0 itself wrote. released/0.4.0/README.md says how."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

from scd_edge import Detector
from scd_edge.io.images import read_rgb

ARCHIVE = Path(__file__).parent / "released/0.4.0/models.tar.xz"
PHOTOS = "pairs/t0/a.png", "pairs/t1/a.png"
TERMS = "Research and non-commercial use."


@pytest.fixture
def answers(scratch_home):
    """Unpacks the files, and gives the score maps that 0.4.0 got from them."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(filter="data")
    with np.load("answers.npz") as arrays:
        return dict(arrays)


def assert_as_released(score, spec, expected):
    assert expected.min() < 0.1 and expected.max() > 0.9
    # A bit whose logit is near 0 may come out otherwise on another processor.
    assert np.abs(score - expected).mean() < 0.01
    assert (spec.threshold, spec.terms) == (0.24, TERMS)
    assert spec.origin.endswith("trained on a drawn yard")


def test_a_bundle_gives_the_answer_that_it_gave(answers):
    detector = Detector("bundle", "onnxruntime", align=False)
    assert_as_released(detector.compare(*PHOTOS).coarse_score, detector.spec, answers["bundle"])


def test_a_bundle_runs_on_static_engines_of_any_shape(answers, gpu):
    detector = Detector("bundle", "tensorrt", align=False)
    assert_as_released(detector.compare(*PHOTOS).coarse_score, detector.spec, answers["bundle"])
    tall = [np.rot90(read_rgb(path)) for path in PHOTOS]
    expected = Detector("bundle", "onnxruntime", align=False).compare(*tall).coarse_score
    np.testing.assert_allclose(detector.compare(*tall).coarse_score, expected, atol=0.01)


def test_a_checkpoint_gives_the_answer_that_it_gave(answers):
    torch = pytest.importorskip("torch")
    from scd_edge.learning.models.checkpoint import load_checkpoint

    checkpoint = load_checkpoint(Path("weights.safetensors"))
    with torch.no_grad():
        score = checkpoint.network(*(torch.tensor(read_rgb(path)[None]) for path in PHOTOS))
    assert_as_released(score[0].numpy(), checkpoint.spec, answers["checkpoint"])


def test_a_killed_run_goes_on(answers):
    torch = pytest.importorskip("torch")
    from scd_edge.learning.models.checkpoint import load_checkpoint
    from scd_edge.learning.training.recipe import TrainingRecipe
    from scd_edge.learning.training.trainer import train

    recipe = TrainingRecipe(steps=3, batch_pairs=2, crop_px=64, backbone_rate=0, validate_every=2)
    start, steps = load_checkpoint(Path("weights.safetensors")), []
    old = torch.load("run/state.pt")
    weights = train(recipe, Path("pairs"), Path("run"), start, lambda step, _: steps.append(step))
    new = torch.load("run/state.pt")

    assert steps == [3]
    assert new["f1_history"] == old["f1_history"] != []
    assert TERMS in load_checkpoint(weights).spec.terms
    # The last step's rate is 0.001, and the two before it moved this further from the start.
    key = "decoder.0.1.bias"
    moved = (new["network"][key] - old["network"][key]).abs().max()
    assert 0 < moved < 0.0015 < (old["network"][key] - start.network.state_dict()[key]).abs().max()
    assert old["optimiser"]["state"]
    for index, kept in old["optimiser"]["state"].items():
        now = new["optimiser"]["state"][index]
        assert now["step"] == 3
        assert (now["exp_avg_sq"] >= 0.998 * kept["exp_avg_sq"]).all()
