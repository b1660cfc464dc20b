import math

import numpy as np
import pytest
import torch

from scd_edge.learning.export.cost import count_cost
from scd_edge.learning.models import MODELS, create_model
from scd_edge.learning.models.base import Batch, LossContext
from scd_edge.learning.models.checkpoint import untrained_checkpoint
from scd_edge.learning.models.losses import contrastive_loss
from scd_edge.learning.models.lswvam import PARTS, PartConvolutions
from scd_edge.learning.models.rounding import round_filters
from scd_edge.learning.models.sfsl import Sfsl


def cell_loss(distance, label, gamma):
    return contrastive_loss(distance.reshape(1, 1, 1), torch.full((1, 8, 8), label), gamma)


@pytest.mark.parametrize(
    ("distance", "label", "gamma", "expected"),
    [
        (0.5, 0, 0, 0.25),  # Eq. 1: D^2
        (0.5, 255, 0, 2.25),  # (2 - D)^2
        (2.0, 255, 0, 0),
        (0.0, 255, 2, 4),
        (0.5, 0, 2, 0.038705),  # Eq. 8 and 9: 0.39347^2 x 0.25
        (0.5, 255, 2, 0.827729),  # 0.60653^2 x 2.25
        (1.5, 0, 1, 1.747957),  # 0.77687 x 2.25
        (1.5, 255, 1, 0.055783),  # 0.22313 x 0.25
        (1.0, 128, 2, 0),
    ],
)
def test_losses_are_those_of_the_equations(distance, label, gamma, expected):
    assert cell_loss(torch.tensor(distance), label, gamma).item() == pytest.approx(expected, 1e-4)


def test_gamma_0_is_the_plain_contrastive_loss():
    generator = torch.Generator().manual_seed(0)
    distances = 2 * torch.rand(3, 9, 9, generator=generator)
    changed = torch.rand(3, 9, 9, generator=generator) < 0.3
    expected = torch.where(changed, (2 - distances) ** 2, distances**2)
    torch.testing.assert_close(contrastive_loss(distances, changed * 255, 0), expected)


def test_the_weight_of_a_changed_cell_has_the_gradient_of_eq_14():
    distance = torch.tensor(0.5, requires_grad=True)
    cell_loss(distance, 255, 2).sum().backward()
    assert distance.grad.item() == pytest.approx(-2 * 1.5 * math.exp(-1) * (2 * 1.5 + 2) / 2)


def test_sizes_are_those_of_table_4():
    with torch.device("meta"):
        ours, baseline = (count_cost(create_model(name), 512) for name in ("lswvanet-hl", "sfsl"))
    assert ours.parameters == pytest.approx(47.43e6, rel=0.02)
    assert ours.macs == pytest.approx(174.37e9, rel=0.02)
    assert baseline.parameters == pytest.approx(44.74e6, rel=0.02)


@pytest.mark.parametrize(("down", "across"), PARTS)
def test_each_part_is_convolved_alone_with_its_own_filters(down, across):
    layer, features = PartConvolutions(3, down, across).eval(), torch.randn(2, 3, 8, 12)
    filters = iter(layer.parts[0].weight.split(3))
    rows = [
        torch.cat(
            [torch.conv2d(part, next(filters), padding=1) for part in row.chunk(across, 3)], 3
        )
        for row in features.chunk(down, 2)
    ]
    expected = (torch.cat(rows, 2) + 1).relu()  # normalisation starts as a shift by 1
    torch.testing.assert_close(layer(features), expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("name", [name for name in MODELS if issubclass(MODELS[name], Sfsl)])
def test_every_neck_scores_and_learns(name):
    network = untrained_checkpoint(name).network
    network.backbone.requires_grad_(False)
    before, after = torch.randint(256, (2, 1, 64, 96, 3), dtype=torch.uint8)
    batch = Batch(before, after, torch.zeros(1, 64, 96), *torch.zeros(2, 1, 2, 64, 96))
    network.loss(
        batch, LossContext(torch.zeros(()), gamma=2, temperature=1, summed=False)
    ).backward()
    gradients = [p.grad for p in network.parameters() if p.requires_grad]
    assert all(gradient is not None and gradient.isfinite().all() for gradient in gradients)
    with torch.no_grad():
        assert network(before, before).max() < 1e-3
        score = network(before, after)
    assert score.shape == (1, 8, 12)
    assert 0 < score.min() <= score.max() <= 1


@pytest.mark.parametrize("seed", range(8))
def test_rounding_errors_cancel_within_each_kernel_and_filter(seed):
    rng = np.random.default_rng(seed)
    side, levels = int(rng.choice([1, 3, 7])), int(rng.choice([64, 127]))
    weights = rng.standard_t(2, (5, int(rng.integers(1, 40)), side, side)).astype(np.float32)
    weights[0] = 0
    integers, scale = round_filters(weights, levels)
    errors = integers - weights / scale
    assert np.abs(errors).max() <= 1
    assert np.abs(errors.sum((2, 3))).max() <= 1
    assert np.abs(errors.sum((1, 2, 3))).max() <= 0.501
    # The quantiser takes its scale from the largest weight, so that one must not move.
    assert (np.abs(integers[1:]).max((1, 2, 3)) == levels).all()
