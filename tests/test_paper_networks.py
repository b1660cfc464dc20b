"""The parts of HashSCD, DR-TANet, its pretraining and SimSaC, against their equations."""

import argparse
import math
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
import timm
import torch
from commands import refusal, succeed
from torch.nn import functional

from scd_edge import ModelError
from scd_edge.io.pairs import Pair
from scd_edge.learning.data.geometry import follow, random_flow
from scd_edge.learning.data.views import distorted
from scd_edge.learning.export.cost import count_cost
from scd_edge.learning.models import create_model, pyramid
from scd_edge.learning.models.authors import ConversionOptions, read_dr_tanet
from scd_edge.learning.models.checkpoint import load_checkpoint
from scd_edge.learning.models.hashscd import aggregate, view_contrast
from scd_edge.learning.models.layers import unit_length
from scd_edge.learning.models.losses import end_point_error, focal_loss
from scd_edge.learning.models.matching import GlobalCorrelation, LocalCorrelation, warp
from scd_edge.learning.models.window import Window
from scd_edge.learning.training.objectives import (
    DomainAdaptation,
    barlow_twins_loss,
    edge_aware_smoothness,
)


def neighbours(maps, radius_y, radius_x):
    """NCHW -> (batch, channels, window, height, width), the slow way."""
    window = functional.unfold(
        maps, (2 * radius_y + 1, 2 * radius_x + 1), padding=(radius_y, radius_x)
    )
    return window.reshape(*maps.shape[:2], -1, *maps.shape[2:])


@pytest.mark.parametrize("seed", range(12))
def test_a_window_equals_shifting_the_map(seed):
    rng = np.random.default_rng(seed)
    radii, tile = rng.integers(0, 6, 2).tolist(), int(rng.choice([1, 2, 4, 8]))
    queries, keys = torch.randn(2, 3, 5, *(tile * rng.integers(1, 4, 2)))
    window, around = Window(*radii, tile), neighbours(keys, *radii)
    products = window.products(queries.permute(0, 2, 3, 1), keys.permute(0, 2, 3, 1))
    torch.testing.assert_close(products, torch.einsum("bchw,bckhw->bhwk", queries, around))
    blended = window.blend(products.softmax(-1), keys.permute(0, 2, 3, 1))
    torch.testing.assert_close(
        blended, torch.einsum("bhwk,bckhw->bhwc", products.softmax(-1), around)
    )


def test_a_pyramid_comes_back_from_its_grid():
    widths = [3, 1, 4, 2]
    maps = [torch.randn(2, c, 2 * n, 3 * n) for c, n in zip(widths, (8, 4, 2, 1), strict=True)]
    torch.testing.assert_close(pyramid.unpack(pyramid.pack(maps), widths), maps)


@pytest.mark.parametrize(
    ("backbone", "parameters"),
    [("resnet18", 33_391_938), ("resnet34", 53_608_258), ("resnet50", 223_538_050)],
)
def test_dr_tanet_has_the_authors_size(backbone, parameters):
    with torch.device("meta"):
        network = create_model("dr-tanet", options={"backbone": backbone})
    assert count_cost(network, 64).parameters == parameters


def authors_state(scopes):
    """Random tensors under the names and in the shapes of the authors' files."""
    torch.manual_seed(0)
    state, widths = {}, [64, 128, 256, 512]

    def conv(name, *shape):
        state[f"{name}.weight"] = torch.randn(shape) / math.sqrt(math.prod(shape[1:]))

    def norm(name, width):
        layer = torch.nn.BatchNorm2d(width)
        layer.running_mean.normal_(0, 0.1)
        state.update(layer.state_dict(prefix=f"{name}."))

    for date in (1, 2):
        resnet = timm.create_model("resnet18", num_classes=0, zero_init_last=False)
        state |= resnet.state_dict(prefix=f"encoder{date}.")
    for n, (width, scope) in enumerate(zip(widths, scopes, strict=True), 1):
        layer = f"attention_module.attention_layer{n}"
        for role in "qkv":
            conv(f"{layer}.w_{role}", width, width, 1, 1)
        state[f"{layer}.rel_h"] = torch.randn(width // 2, 1, 1, scope, 1)
        state[f"{layer}.rel_w"] = torch.randn(width // 2, 1, 1, 1, scope)
        if n < 4:
            conv(f"attention_module.downsample{n}", 2 * width, width * min(n, 2), 3, 3)
        norm(f"decoder.upsample{5 - n}.bottleneck.norm", width)
        conv(f"decoder.upsample{5 - n}.bottleneck.conv", 2 * width, width, 1, 1)
        norm(f"decoder.upsample{5 - n}.blend_conv.norm", 2 * width)
        conv(f"decoder.upsample{5 - n}.blend_conv.conv", width, 2 * width, 3, 3)
    norm("bn", 64)
    conv("classifier", 2, 64, 1, 1)
    return state | {"classifier.bias": torch.randn(2)}


def described_network(state, before, after, chva):
    """DR-TANet step by step from its description, on normalised input: both classes' odds."""

    def conv(name, x, stride=1):
        weight = state[f"{name}.weight"]
        return torch.conv2d(x, weight, state.get(f"{name}.bias"), stride, weight.shape[-1] // 2)

    def norm(name, x):
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(state[f"{name}.{part}"] for part in parts))

    def stages(prefix, x):
        resnet = timm.create_model("resnet18", features_only=True, out_indices=(1, 2, 3, 4))
        resnet.load_state_dict({k[9:]: v for k, v in state.items() if k.startswith(prefix)})
        return resnet.eval()(x)

    def attend(query, keys, values):
        odds = (query[:, :, None] * keys).unflatten(1, (4, -1)).sum(2, keepdim=True).softmax(3)
        return (odds * values.unflatten(1, (4, -1))).sum(3).flatten(1, 2)

    def up(x):
        return functional.interpolate(x, scale_factor=2, mode="bilinear")

    attended = []
    for n, (t0, t1) in enumerate(
        zip(stages("encoder1", before), stages("encoder2", after), strict=True), 1
    ):
        layer = f"attention_module.attention_layer{n}"
        q, k, v = conv(f"{layer}.w_q", t1), conv(f"{layer}.w_k", t0), conv(f"{layer}.w_v", t0)
        offsets = torch.cat(
            torch.broadcast_tensors(state[f"{layer}.rel_h"], state[f"{layer}.rel_w"])
        )
        scope = offsets.shape[-1]
        square = scope // 2, scope // 2
        keys = neighbours(k, *square) + offsets.flatten(1)[..., None, None]
        attended.append(attend(q, keys, neighbours(v, *square)))
        for strip in ((0, scope), (scope, 0)) if chva else ():
            attended[-1] += attend(q, neighbours(k, *strip), neighbours(v, *strip))
    x = attended[0]
    for n in (1, 2, 3):
        x = torch.cat([conv(f"attention_module.downsample{n}", x, 2), attended[n]], 1)
    for n, skip in enumerate(attended[::-1], 1):
        first, second = f"decoder.upsample{n}.bottleneck", f"decoder.upsample{n}.blend_conv"
        x = conv(f"{first}.conv", norm(f"{first}.norm", skip).relu()) + (up(x) if n > 1 else x)
        x = conv(f"{second}.conv", norm(f"{second}.norm", x).relu())
    return conv("classifier", up(norm("bn", up(x))).relu()).softmax(1)


@pytest.fixture
def images(empty_yard, yard_with_box):
    return [torch.tensor(cv2.resize(x, (96, 64))[None]) for x in (empty_yard, yard_with_box)]


@torch.no_grad()
@pytest.mark.slow
def test_the_authors_checkpoint_converts_to_the_described_network(images):
    state = authors_state((7, 5, 3, 1))
    torch.save({f"module.{name}": tensor for name, tensor in state.items()}, "theirs.pth")
    succeed(
        "scd", "convert", "theirs.pth", "--out", "a.safetensors", "--chva", "--changed-class", 0
    )
    bgr = (x.flip(-1).permute(0, 3, 1, 2) / 128 - 1 for x in images)
    expected = described_network(state, *bgr, chva=True)[:, 0]
    assert expected.std() > 0.01
    torch.testing.assert_close(load_checkpoint(Path("a.safetensors")).network(*images), expected)


@torch.no_grad()
def test_so_does_c3pos_with_a_fixed_scope(images):
    state = authors_state((3, 3, 3, 3))
    torch.save({"model": state, "args": argparse.Namespace(epochs=1)}, "theirs.pth")
    network = read_dr_tanet(
        Path("theirs.pth"), ConversionOptions(chva=False, changed_class=1)
    ).eval()
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    rgb = (((x / 255 - mean) / std).permute(0, 3, 1, 2) for x in images)
    torch.testing.assert_close(network(*images), described_network(state, *rgb, chva=False)[:, 1])


def test_a_checkpoint_cannot_run_code_or_pass_for_another(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"model": Trap()}, "trap.pth")
    told = ["--out", "a.safetensors", "--no-chva", "--changed-class", 1]
    assert "could run code" in refusal("scd", "convert", "trap.pth", *told)
    assert not (tmp_path / "sprung").exists()
    torch.save({"weight": torch.ones(1)}, "other.pth")
    with pytest.raises(ModelError, match="does not hold DR-TANet"):
        read_dr_tanet(Path("other.pth"), ConversionOptions(chva=True, changed_class=1))


def test_the_aggregate_of_bits_is_their_xor():
    bits = np.random.default_rng(0).integers(0, 2, (31, 4, 64))
    np.testing.assert_array_equal(aggregate(torch.tensor(bits)), np.bitwise_xor.reduce(bits))


def test_an_anchor_is_held_against_its_positive_and_the_other_images_views():
    codes = torch.eye(3).repeat(2, 1)[None]
    assert view_contrast(codes, 0.5).item() == pytest.approx(math.log(1 + 4 * math.exp(-2)))


def test_barlow_twins_wants_agreement_and_no_redundancy():
    apart = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    assert barlow_twins_loss(apart, 3 * apart + 1).item() == pytest.approx(0, abs=1e-6)
    assert barlow_twins_loss(apart, -apart).item() == pytest.approx(8)
    assert barlow_twins_loss(apart[:, [0, 0]], apart[:, [0, 0]]).item() == pytest.approx(0.01)


def test_the_teacher_averages_weights_and_statistics_and_keeps_its_indices():
    student = torch.nn.Sequential(torch.nn.BatchNorm2d(1), Window(4, 4, 8))
    objective = DomainAdaptation(student)
    # A kept run, as 0.4.0 laid it out too, whose teacher has fallen behind.
    behind = {"teacher.0.bias": -torch.ones(1), "teacher.0.running_mean": -torch.ones(1)}
    objective.auxiliary.load_state_dict(student.state_dict(prefix="teacher.") | behind)
    objective.after_step()
    norm, window = objective.auxiliary["teacher"]
    assert [norm.bias.item(), norm.running_mean.item()] == pytest.approx([-0.999, -0.999])
    assert torch.equal(window.wanted, student[1].wanted)


def test_colours_are_distorted_by_the_seed_alone(empty_yard):
    image = empty_yard[::8, ::8].copy()
    pair = Pair(image, image, image[..., 0] * 0)
    first, again = (
        np.stack([distorted(pair, np.random.default_rng(seed)).after for seed in range(20)])
        for _ in range(2)
    )
    np.testing.assert_array_equal(first, again)
    assert first.mean((1, 2, 3)).std() > 5
    assert 0 < (np.ptp(first, axis=3) == 0).all((1, 2)).sum() < 10  # some are grey


def test_simsacs_losses_are_those_of_the_supplement():
    logit = torch.full((1, 1, 1, 1), math.log(4))  # a probability of 0.8
    losses = [
        focal_loss(logit, torch.full((1, 4, 4), label), 0.5).item() for label in (255, 0, 128)
    ]
    assert losses == pytest.approx([-(0.2**0.5) * math.log(0.8), -(0.8**0.5) * math.log(0.2), 0])
    truth = torch.full((2, 2, 4, 4), 6.0)
    truth[1] = torch.nan
    assert end_point_error(torch.ones(2, 2, 1, 1), truth).item() == (2 + 2 + 0) / 2


def test_smoothness_is_not_asked_for_across_an_edge():
    step = torch.zeros(1, 1, 8, 8)
    step[..., 4:] = 1
    edged = (
        (255 * functional.interpolate(step, 32)).permute(0, 2, 3, 1).expand(-1, -1, -1, 3).byte()
    )
    assert edge_aware_smoothness(step, edged) == 0
    assert edge_aware_smoothness(step, edged * 0).item() == pytest.approx(1 / 7)


@pytest.mark.parametrize("seed", range(6))
def test_the_network_reads_a_flow_as_the_training_data_means_it(seed):
    rng = np.random.default_rng(seed)
    image, flow = (
        cv2.blur(rng.random((40, 56, 3), np.float32), (5, 5)),
        random_flow((56, 40), rng, 3),
    )
    warped = warp(*(torch.tensor(x).permute(2, 0, 1)[None] for x in (image, flow)))
    expected = follow(flow, image, border=cv2.BORDER_CONSTANT)
    assert np.abs(flow).mean() > 0.3
    np.testing.assert_allclose(warped[0].permute(1, 2, 0), expected, atol=0.03)


def test_both_correlations_point_to_the_match():
    after, local = unit_length(torch.randn(1, 256, 6, 10)), LocalCorrelation(2)
    before = after.roll((1, -3), (2, 3))
    scores, far = GlobalCorrelation()(before, after)
    assert scores.shape == (1, 256, 6, 10)
    for offsets in (far, local.best_offsets(local(before, after))):
        assert offsets[0, :, 2, 5].tolist() == pytest.approx([-3, 1], abs=0.01)
