"""The plots of `scd eval` and `scd label-study`. Only this module imports matplotlib."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scd_edge.io.files import write_whole
from scd_edge.learning.evaluation.scoring import SetScore


def precision_recall(scores: Mapping[str, SetScore], title: str, path: Path) -> None:
    """Each score's first threshold is the model's own, and is marked."""
    with _plot(title, path) as axes:
        for name, score in scores.items():
            if score.f1 is not None:
                precision, recall = score.precision_and_recall()
                (line,) = axes.plot(recall[1:], precision[1:], label=name)
                axes.plot(recall[0], precision[0], "o", color=line.get_color())
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.01))


def label_fractions(f1: Mapping[str, Mapping[float, float]], title: str, path: Path) -> None:
    with _plot(title, path) as axes:
        for start, curve in f1.items():
            axes.plot(list(curve), list(curve.values()), "o-", label=start)
        fractions = sorted({fraction for curve in f1.values() for fraction in curve})
        axes.set(xlabel="share of the labels", ylabel="F1", xscale="log")
        axes.set_xticks(fractions, [f"{100 * fraction:g}%" for fraction in fractions])
        axes.minorticks_off()


@contextmanager
def _plot(title: str, path: Path) -> Iterator[Axes]:
    # A folder's name may hold a dollar sign.
    with matplotlib.rc_context({"text.parse_math": False}):
        figure, content = Figure(figsize=(7, 5), layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        yield axes
        axes.set_title(title, fontsize="small", wrap=True)
        axes.grid(alpha=0.3)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small")
        figure.savefig(content, format="png", dpi=120)
    write_whole(path, content.getvalue())
