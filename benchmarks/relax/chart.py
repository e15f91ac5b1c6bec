"""Draw the leads in some results: python -m benchmarks.relax.chart RESULTS.json... -o CHART.svg."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .report import Result, read

_COLORS = ("#1f5fa8", "#e08a1e", "#4d9a57", "#8a8a8a")
_TICKS = (0.25, 0.5, 1, 2, 4, 8, 16)


def draw(results: Sequence[Result]) -> Figure:
    """One panel for each family, with a bar from 1x for each row and number of threads."""
    families = {
        family: list(dict.fromkeys(r.name for r in results if r.family == family))
        for family in dict.fromkeys(r.family for r in results)
    }
    heights = [len(names) + 0.5 for names in families.values()]
    size = (8, 0.3 * sum(heights) + 0.4 * len(heights) + 1)
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(families), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    counts = sorted({r.threads for r in results})
    for panel, (family, names) in zip(panels, families.items(), strict=True):
        _draw_family(panel, [r for r in results if r.family == family], names, counts)
        panel.set_title(family, loc="left", fontsize=10, fontweight="bold")
    leads = [r.lead for r in results]
    low, high = min(*leads, 1) / 1.25, max(*leads, 1) * 1.25
    ticks = [tick for tick in _TICKS if low <= tick <= high]
    panels[-1].set_xlim(low, high)
    panels[-1].set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    panels[-1].set_xlabel("Speed relative to the faster of ONNX Runtime and OpenVINO")
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper right", ncols=len(counts), frameon=False)
    return figure


def _draw_family(
    panel: Any, results: Sequence[Result], names: list[str], counts: list[int]
) -> None:
    thickness = 0.8 / len(counts)
    for i, (threads, color) in enumerate(zip(counts, _COLORS)):
        rows = [r for r in results if r.threads == threads]
        bars = panel.barh(
            [names.index(r.name) - 0.4 + (i + 0.5) * thickness for r in rows],
            [r.lead - 1 for r in rows],
            thickness,
            left=1,
            color=color,
            label=f"{threads} thread{'s' * (threads > 1)}",
        )
        panel.bar_label(bars, [f"{r.lead:.2f}" for r in rows], padding=2, fontsize=7)
    panel.set_xscale("log")
    panel.minorticks_off()
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set_yticks(range(len(names)), names, fontsize=9)
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.tick_params(axis="y", length=0)
    panel.spines[["top", "right", "left"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "shapefix"})
    results = [result for path in args.results for result in read(path)]
    # These would fill the page, and some layers are not timed against the peers.
    figure = draw([r for r in results if not r.family.startswith(("layers", "drawn"))] or results)
    figure.savefig(args.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
