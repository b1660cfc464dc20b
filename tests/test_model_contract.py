"""What every model owes to training, evaluation and export, and what it gets from them."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from media import box_mask, f1, save_labelled_pair
from torch import nn
from torch.overrides import TorchFunctionMode

from scd_edge import Detector, InputError, ModelError
from scd_edge.io.settings import read_recipe
from scd_edge.learning.data.datasets import Selection, labelled_sets
from scd_edge.learning.evaluation.evaluator import score_pairs
from scd_edge.learning.export.exporter import export
from scd_edge.learning.export.recipe import ExportRecipe
from scd_edge.learning.models import MODELS, ChangeModel, create_model
from scd_edge.learning.models.checkpoint import load_checkpoint
from scd_edge.learning.models.losses import segmentation_loss
from scd_edge.learning.training.recipe import TrainingRecipe
from scd_edge.learning.training.trainer import train


class Tiny(ChangeModel):
    """All that a new model's file holds."""

    backbone_name = "two convolutions"
    signature, channels, cell_px = "vectors", 8, 8
    training_defaults: ClassVar = {
        "steps": 150,
        "batch_pairs": 2,
        "crop_px": 128,
        "backbone_rate": 0.01,
        "head_rate": 0.02,
        "augmentation": "plain",
    }

    def __init__(self, options, pretrained=False):
        super().__init__(options)
        self.backbone = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Conv2d(8, 8, 2, 2))
        self.head = nn.Conv2d(8, 1, 1)

    def features(self, pixels):
        return self.backbone(pixels).permute(0, 2, 3, 1)

    def compare(self, before, after):
        return self._logits(before, after).sigmoid().squeeze(1)

    def loss(self, batch, context):
        logits = self._logits(self.encode(batch.before), self.encode(batch.after))
        return segmentation_loss(logits, batch.masks)

    def _logits(self, before, after):
        return self.head((before - after).abs().permute(0, 3, 1, 2))


@pytest.mark.slow
def test_a_new_model_trains_scores_and_exports(monkeypatch, empty_yard, yard_with_box):
    monkeypatch.setitem(MODELS, "tiny", Tiny)
    # Under one light: whether so small a network learns the dusk too is a matter of luck.
    after = np.where(box_mask()[..., None], yard_with_box, empty_yard)
    for name in "ab":
        save_labelled_pair(Path("pairs"), name, empty_yard, after, box_mask())

    steps, recipe = [], TrainingRecipe(model="tiny")
    weights = train(recipe, Path("pairs"), Path("run"), on_step=lambda step, _: steps.append(step))
    assert len(steps) == 150
    (found,) = labelled_sets(Path("pairs"), Selection())
    assert score_pairs(Detector(weights, align=False), found.pairs).f1[0] > 0.6

    export(load_checkpoint(weights), ExportRecipe(model="tiny"), Path("bundle"), None)
    change = Detector("bundle", "onnxruntime").compare(empty_yard, after)
    assert f1(change.mask, box_mask()) > 0.6


@pytest.mark.parametrize("name", MODELS)
def test_a_recipe_has_its_models_defaults(name):
    recipe = read_recipe(TrainingRecipe, None, model=name, steps=7)
    assert recipe.model_dump().items() >= (MODELS[name].training_defaults | {"steps": 7}).items()


def test_no_model_gets_anothers_defaults(monkeypatch):
    monkeypatch.setitem(MODELS, "tiny", Tiny)
    monkeypatch.setattr(Tiny, "training_defaults", {"steps": 5})
    with pytest.raises(InputError, match="lacks batch_pairs"):
        read_recipe(TrainingRecipe, None, model="tiny")
    with pytest.raises(ModelError, match="no model named 'tinny'"):
        read_recipe(TrainingRecipe, None, model="tinny")
    Path("recipe.yaml").write_text("model: hashscd\nshares:\n")
    assert "unlabelled" in read_recipe(TrainingRecipe, Path("recipe.yaml")).shares


class NoHostData(TorchFunctionMode):
    """Refuses what a CUDA graph cannot capture, with the meta device in the GPU's place.

    That device has no values, so PyTorch itself refuses to read one or to make a shape from them.
    """

    MAKERS = frozenset({torch.tensor, torch.as_tensor, torch.asarray, torch.Tensor.new_tensor})

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        assert function not in self.MAKERS, f"{function.__name__} copies from the host"
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            index = args[1] if isinstance(args[1], tuple) else [args[1]]
            assert list not in map(type, index), "a list of indices is copied from the host"
        result = function(*args, **kwargs)
        for value in (*args, *kwargs.values(), result):
            assert not (torch.is_tensor(value) and value.is_cpu), f"{function} uses a host tensor"
        return result


OTHER_PATHS = [
    ("scd-nano", {"layout": "deep"}),
    ("hashscd", {"backbone": "vgg16"}),
    ("hashscd", {"backbone": "dinov2"}),
    ("dr-tanet", {"pixels": "imagenet", "scope": 3, "chva": False}),
]


@pytest.mark.parametrize(("name", "options"), [(name, {}) for name in MODELS] + OTHER_PATHS)
def test_inference_can_be_captured_in_a_cuda_graph(name, options):
    with torch.device("meta"):
        network = create_model(name, options=options).eval()
        image = torch.empty(1, 64, 96, 3, dtype=torch.uint8)
    with torch.no_grad(), NoHostData():
        assert network(image, image).ndim == 3


@pytest.mark.parametrize(
    "slip",
    [
        lambda x: x * x.new_tensor([1, 2]),
        lambda x: x + torch.arange(2).to(x.device),
        lambda x: x[[1, 0]],
        lambda x: x / x.max().item(),
        lambda x: x if x.any() else -x,
        lambda x: x[x > 0],
    ],
)
def test_that_check_notices_each_kind_of_slip(slip):
    slip(torch.ones(2))
    on_device = torch.ones(2, device="meta")
    with pytest.raises((AssertionError, RuntimeError)), NoHostData():
        slip(on_device)
