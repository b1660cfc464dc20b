"""Checks of the shipped models that need labelled pairs, but not real ones."""

import shlex

import pytest
from commands import json_lines, succeed

MOST_F1_LOST = 0.05


def f1(pairs, *options):
    (result,) = json_lines(succeed("scd", "eval", pairs / "changed", "--json", *options))
    return result["mean_f1"]


def test_the_default_model_finds_rendered_changes(rendered_pairs):
    """A floor that a broken model or a wrong mask falls through, and no measure of accuracy."""
    assert f1(rendered_pairs) >= 0.5


@pytest.mark.slow
@pytest.mark.parametrize("model", ["scd-nano", "hashscd"])
def test_int8_from_the_shipped_ranges_keeps_the_checkpoints_f1(rendered_pairs, model):
    exported = succeed("scd-export", "--model", model, "--precision", "int8")
    assert "as shipped" in exported.stderr
    in_int8 = f1(rendered_pairs, *shlex.split(exported.stdout)[1:3], "--backend", "onnxruntime")
    in_fp32 = f1(rendered_pairs, "--model", model, "--backend", "torch")
    assert in_int8 >= in_fp32 - MOST_F1_LOST > 0
