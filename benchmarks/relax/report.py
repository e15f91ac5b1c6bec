"""The results as Markdown tables, and as JSON for the chart."""

from __future__ import annotations

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .engines import ENGINES, KERAS_ENGINES, PEERS
from .measure import Timing


@dataclass(frozen=True)
class Result:
    """One workload on one number of threads."""

    name: str
    family: str
    threads: int
    timings: dict[str, Timing]
    compile_seconds: float
    share_of_peak: float

    @property
    def lead(self) -> float:
        """How many times faster the compiled model is than the faster peer, or else than Keras."""
        rivals = set(self.timings) & set(PEERS) or set(self.timings) & set(KERAS_ENGINES)
        best = min(self.timings[name].seconds for name in rivals)
        return best / self.timings["shapefix"].seconds

    def cells(self, engines: Sequence[str]) -> list[str]:
        """Format the result as a row of a table of `engines`."""
        timings = [self.timings.get(engine) for engine in engines]
        return [
            self.name,
            f"{self.lead:.2f}x",
            *(_milliseconds(timing.seconds) if timing else "-" for timing in timings),
            f"{self.share_of_peak:.0%}",
            " / ".join(f"{timing.memory / 2**20:.0f}" if timing else "-" for timing in timings),
            f"{self.compile_seconds:.1f}",
        ]


def add(result: Result, folder: Path) -> None:
    """Put a result into relax.json and relax.md, in place of an earlier one for its row."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "relax.json"
    earlier = read(path) if path.exists() else []
    results = list({(r.name, r.threads): r for r in (*earlier, result)}.values())
    path.write_text(json.dumps([asdict(r) for r in results], indent=1))
    (folder / "relax.md").write_text(tables(results))


def read(path: Path) -> list[Result]:
    """Read a relax.json."""
    return [
        Result(**entry | {"timings": {k: Timing(**v) for k, v in entry["timings"].items()}})
        for entry in json.loads(path.read_text())
    ]


def grouped(results: Sequence[Result]) -> dict[tuple[str, int], list[Result]]:
    """Group the results by family and number of threads."""
    groups: dict[tuple[str, int], list[Result]] = {}
    for result in results:
        groups.setdefault((result.family, result.threads), []).append(result)
    return groups


def tables(results: Sequence[Result]) -> str:
    """Write a table for each family and number of threads."""
    lines = []
    for (family, threads), rows in grouped(results).items():
        leads = [result.lead for result in rows]
        engines = [name for name in ENGINES if any(name in result.timings for result in rows)]
        times = [f"{engine}, ms" for engine in engines]
        headings = ["Model", "Lead", *times, "Of peak", "Memory, MiB", "Compile, s"]
        lines += [
            f"{family}, {threads} thread{'s' * (threads > 1)}: geometric mean "
            f"{statistics.geometric_mean(leads):.2f}x, lowest {min(leads):.2f}x",
            "",
            row(headings),
            row(["---", *["--:"] * (len(headings) - 1)]),
            *(row(result.cells(engines)) for result in rows),
            "",
        ]
    return "\n".join(lines)


def row(cells: Sequence[str]) -> str:
    """Write one line of a table."""
    return f"| {' | '.join(cells)} |"


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"
