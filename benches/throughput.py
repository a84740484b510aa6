#!/usr/bin/env python3
"""Runs `shadermill bench` on each corpus of SPIR-V or WebAssembly, and prints its rates and passes as Markdown."""

import argparse
import json
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import pyarrow.parquet
import runs

RATES = ["Corpus", "Units", "Units/s", "Instructions/s", "Spread", "On all cores", "Floor, ms", "Ratio to the floor"]
UNITS = ["Median unit, ms", "p99", "Slowest"]


def measure(corpus: Path, run: Path, options: argparse.Namespace) -> tuple[list[str], Counter[str]]:
    """The corpus's row, and its time by pass."""
    flags = ["-t", f"{options.target},x86-64", "--repeats", options.repeats, "-o", run]
    runs.execute([str(part) for part in [options.shadermill, "bench", corpus, *flags]])
    bench = json.loads((run / "run.json").read_text())["bench"]
    one, most, floor = bench["scaling"][0], bench["scaling"][-1], statistics.median(bench["floor"]["wall_seconds"])
    seconds = statistics.median(one["wall_seconds"])
    times = sorted(row["cpu_us"] / 1e3 for row in runs.units(run) if row["status"] == "ok")
    p99 = statistics.quantiles(times, n=100, method="inclusive")[-1] if len(times) > 1 else times[0]
    cells = [
        corpus.name,
        f"{len(times):,}",
        f"{one['units_per_second']:,.{0 if one['units_per_second'] >= 100 else 1}f}",
        f"{one['instructions_per_second']:,.0f}",
        f"{(max(one['wall_seconds']) - min(one['wall_seconds'])) / seconds:.0%}",
        f"{most['units_per_second'] / one['units_per_second']:.2f}x",
        f"{floor * 1e3:.1f}",
        f"{seconds / floor:.1f}x",
        *(f"{time:.2f}" for time in (statistics.median(times), p99, times[-1])),
    ]
    passes: Counter[str] = Counter()
    for row in pyarrow.parquet.read_table(run / "passes", columns=["pass", "wall_us"]).to_pylist():
        passes[row["pass"]] += row["wall_us"]
    return cells, passes


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, nargs="+", help="a folder of .spv or .wasm files")
    parser.add_argument("--repeats", type=int, default=3, help="timed rounds, of which the median counts")
    options = parser.parse_args()
    rows, shares = [], []
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            row, passes = measure(corpus, Path(scratch), options)
        rows.append(row)
        shares.append({name: f"{time / passes.total():.0%}" for name, time in passes.items()})
    runs.print_table(RATES + UNITS, rows)
    names = list(dict.fromkeys(name for passes in shares for name in passes))
    by_pass = [[row[0], *(passes.get(name, "") for name in names)] for row, passes in zip(rows, shares, strict=True)]
    runs.print_table(["Time by pass", *(f"`{name}`" for name in names)], by_pass)


if __name__ == "__main__":
    main()
