"""Table 4 of the LSWVANet paper beside what this machine measured, as Markdown, JSON and a plot."""

import json
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec

import numpy as np

TARGET_FPS, SIDE = 23, 512
PAPER_HARDWARE = "GTX TITAN X"
# The paper's figures: parameters (M), "FLOPs" (G), ms for a pair, and F1 (%) on VL-CMU-CD with CL.
PAPER = {
    "sfsl": (44.74, 78.04, 18.3, 69.4),
    "sfsl-cbam": (46.51, 125.12, 25.8, 70.6),
    "sfsl-tmam": (47.75, 141.26, 32.2, 70.9),
    "sfsl-bam": (46.84, 155.48, 35.1, 71.5),
    "sfsl-uam": (54.93, 192.16, 48.5, 71.7),
    "sfsl-sa": (45.58, 391.83, 74.6, 72.0),
    "sfsl-da": (48.96, 458.24, 86.5, 72.2),
    "lswvanet-hl": (47.43, 174.37, 42.8, 72.2),
}
WORKS = {"pair": "a pair", "frame": "a frame against an encoded reference"}


@dataclass
class Row:
    model: str
    side: int
    trained: bool
    # These three are measured in PyTorch, so a bundle alone has none.
    parameters_m: float | None = None
    gmac: float | None = None
    tsunami_f1: float | None = None
    # "back end precision (device)" -> "pair" or "frame" -> figures
    timings: dict = field(default_factory=dict)

    def add(self, runner, work, seconds):
        p50, p95 = (np.percentile(seconds, [50, 95]) * 1000).tolist()
        figures = {"p50_ms": p50, "p95_ms": p95, "fps": 1000 / p50, "rounds": len(seconds)}
        self.timings.setdefault(runner, {})[work] = figures


ROWS = {}


def row_of(name, spec):
    """The row of a model or a bundle. Its title says how it differs from the paper's setting."""
    side = spec.working_side
    title = name if name == spec.name else f"{name} ({spec.name})"
    title += "" if side == SIDE else f" at {side}x{side}"
    return ROWS.setdefault(title, Row(spec.name, side, spec.trained))


def save(folder, hardware):
    """Return the Markdown."""
    folder.mkdir(parents=True, exist_ok=True)
    setting = f"Measured on {hardware}, at {SIDE}x{SIDE} unless the row says otherwise."
    text = "\n".join([*_sizes(), "", *_timings(), "", setting, ""])
    text += "\n".join(_verdicts()) + "\n"
    (folder / "table4.md").write_text(text)
    keys = ("parameters_m", "gflops", "pair_ms", "vl_cmu_cd_f1")
    paper = {name: dict(zip(keys, figures, strict=True)) for name, figures in PAPER.items()}
    measured = {name: asdict(row) for name, row in ROWS.items()}
    content = {"hardware": hardware, "measured": measured}
    content |= {"paper_hardware": PAPER_HARDWARE, "paper": paper}
    (folder / "table4.json").write_text(json.dumps(content, indent=1))
    if find_spec("matplotlib"):
        _plot(folder / "table4.png", hardware)
    return text


def _table(head, rows):
    return [f"| {' | '.join(map(str, cells))} |" for cells in (head, ["---"] * len(head), *rows)]


def _sizes():
    head = ["Model", "Parameters (M)", "paper", "GMAC a pair", "paper"]
    head += [f"Paper's ms ({PAPER_HARDWARE})", "Paper's F1 (VL-CMU-CD)", "Our F1 (TSUNAMI)"]
    rows = []
    for name, row in ROWS.items():
        parameters, flops, ms, f1 = PAPER.get(row.model, "----")
        size, work = ("-" if x is None else f"{x:.2f}" for x in (row.parameters_m, row.gmac))
        ours = "needs PyTorch and SCD_DATA" if row.trained else "not trained"
        ours = ours if row.tsunami_f1 is None else f"{100 * row.tsunami_f1:.1f}"
        rows.append([name, size, parameters, work, flops, ms, f1, ours])
    return _table(head, rows)


def _timings():
    head = ["Model", "Back end"]
    head += [
        f"{work} {figure}" for work in WORKS for figure in ("p50 ms", "p95 ms", "FPS", "rounds")
    ]
    rows = []
    for name, row in ROWS.items():
        for runner, works in row.timings.items():
            figures = [works[w].values() if w in works else [np.nan] * 4 for w in WORKS]
            rows.append([name, runner, *(round(x, 1) for values in figures for x in values)])
    return _table(head, rows)


def _verdicts():
    for name, row in ROWS.items():
        timings = row.timings
        for work, wording in WORKS.items():
            if rates := [(w[work]["fps"], runner) for runner, w in timings.items() if work in w]:
                fps, runner = max(rates)
                met = "met" if fps >= TARGET_FPS else "NOT met"
                yield f"- {TARGET_FPS} FPS is {met} by {name} for {wording}: {fps:.1f} on {runner}."


def _plot(path, hardware):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 5), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    runners = dict.fromkeys(runner for row in ROWS.values() for runner in row.timings)
    for axes, (work, wording) in zip(panels, WORKS.items(), strict=True):
        for runner in runners:
            found = (row.timings.get(runner, {}).get(work, {}) for row in ROWS.values())
            axes.plot([x.get("p50_ms", np.nan) for x in found], list(ROWS), "o", label=runner)
        axes.axvline(1000 / TARGET_FPS, color="grey", linestyle=":", label=f"{TARGET_FPS} FPS")
        axes.set(xscale="log", xlabel=f"median ms for {wording}")
        axes.grid(axis="y", alpha=0.3)
    paper = [PAPER[name][2] if name in PAPER else np.nan for name in ROWS]
    panels[0].plot(paper, list(ROWS), "kx", label=f"the paper's, on a {PAPER_HARDWARE}")
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(hardware)
    figure.savefig(path, dpi=110)
