#!/usr/bin/env python3
"""Times Shadermill beside RADV/ACO on each corpus, and prints the ratios and ACO's worst cases as Markdown.

Both get the same SPIR-V files. Only shaders that both compile at the same wave size are compared; the rest are listed.
Shadermill's time is the CPU time of its whole process. ACO's is that of creating each pipeline in a warm process.
Needs the environment of install-peers.
"""

import argparse
import math
import shutil
import statistics
import tempfile
from pathlib import Path

import aco
import runs
from runs import Row

SLOWEST, MOST_CASES = 3, 8


def speed(
    common: Path, scratch: Path, theirs: dict[str, Row], unculled: dict[str, Row], options: argparse.Namespace
) -> list[str]:
    def command(name: str, jobs: int) -> list[str]:
        shutil.rmtree(scratch / name, ignore_errors=True)
        return runs.compile_command(options, common, scratch / name, jobs, "--no-cache")

    # The three kinds of run take turns, so that a change in the machine's load meets them all.
    alone, threaded, side_by_side = [], [], []
    for _ in range(options.repeats):
        alone.append((runs.execute(command("alone", 1)).cpu_seconds, runs.units(scratch / "alone")))
        threaded.append(runs.execute(command("threaded", 2)).wall_seconds)
        side_by_side.append(runs.execute(command("left", 1), command("right", 1)).wall_seconds)
    cpu_seconds, rows = min(alone, key=lambda run: run[0])
    peak_megabytes = runs.execute_with_peak(command("threaded", 2))[1] / 1e6

    overhead_us = (cpu_seconds * 1e6 - sum(row["cpu_us"] for row in rows)) / len(rows)

    def ratios(peers: dict[str, Row]) -> list[str]:
        total = sum(peers[row["file"]]["cpu_us"] for row in rows) / 1e6 / cpu_seconds
        median = statistics.median(peers[row["file"]]["cpu_us"] / (row["cpu_us"] + overhead_us) for row in rows)
        return [f"{total:.1f}x", f"{median:.1f}x"]

    return [
        f"{sum(theirs[row['file']]['cpu_us'] for row in rows) / 1e6:.2f}",
        f"{cpu_seconds:.3f}",
        f"{overhead_us * len(rows) / 1e6 / cpu_seconds:.0%}",
        *ratios(theirs),
        " / ".join(ratios(unculled)),
        f"{statistics.median(pair / 2 / one for pair, one in zip(side_by_side, threaded, strict=True)):.0%}",
        f"{peak_megabytes:.0f}",
    ]


def worst_cases(ours: list[Row], theirs: dict[str, Row], timeout: int) -> list[list[str]]:
    """Those that ACO gave up or crashed on, and its slowest others if they took a second."""

    def seconds(row: Row) -> float:
        peer = theirs[row["file"]]
        return math.inf if peer["status"] in ("limit", "internal") else float(peer["cpu_us"] or 0) / 1e6

    slow = sorted((row for row in ours if seconds(row) >= 1), key=lambda row: (-seconds(row), row["file"]))
    cases = []
    for row in slow[: min(sum(seconds(row) == math.inf for row in slow) + SLOWEST, MOST_CASES)]:
        endings = {"limit": f"Stopped at {timeout} s", "internal": "Crashes"}
        peer = endings.get(theirs[row["file"]]["status"], f"{seconds(row):.1f} s")
        own = f"{row['cpu_us'] / 1e3:.1f} ms" if row["status"] == "ok" else row["status"]
        cases.append([f"`{row['file'].removesuffix('.spv')}`", peer, own])
    return cases


def compare(corpus: Path, scratch: Path, options: argparse.Namespace) -> tuple[list[str], list[list[str]]]:
    """The corpus's row, and those of its worst cases."""
    spirv, common = scratch / "spirv", scratch / "common"
    unread = runs.extract(options, corpus, spirv)
    runs.execute(runs.compile_command(options, spirv, scratch / "all", 1, "--no-cache"))
    peer = aco.Aco(options.shadermill, options.target, options.timeout, keep=options.keep, reuses=False)
    ours, theirs = runs.units(scratch / "all"), peer.compile(spirv)
    unculled = peer.without_culling(spirv, theirs)
    pairs, others = aco.pair_up(ours, theirs)
    runs.note(f"Not compared in {corpus.name}", others + unread)
    for row, _ in pairs:
        (common / row["file"]).parent.mkdir(parents=True, exist_ok=True)
        (spirv / row["file"]).rename(common / row["file"])
    figures = speed(common, scratch, theirs, unculled, options) if pairs else ["-"] * 8
    cases = [[corpus.name, *case] for case in worst_cases(ours, theirs, options.timeout)]
    return [corpus.name, f"{len(pairs):,} of {len(ours):,}", *figures], cases


def main() -> None:
    parser = runs.parser(__doc__, has_corpora=True)
    parser.add_argument("--repeats", type=int, default=15, help="runs of Shadermill, of which the fastest counts")
    parser.add_argument("--timeout", type=int, default=10, help="seconds after which ACO gives a shader up")
    parser.add_argument("--keep", type=Path, help="a folder to leave ACO's figures in, for code_quality.py")
    options = parser.parse_args()
    runs.require("time", str(options.shadermill))
    rows, cases = [], []
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            row, worst = compare(corpus, Path(scratch), options)
        rows.append(row)
        cases += worst
    titles = ["Corpus", "Shaders", "ACO, s", "Shadermill, s", "Outside the compiler", "Ratio of totals", "Median ratio"]
    runs.print_table([*titles, "Both, without culling", "Scaling", "Peak MB"], rows)
    runs.print_table(["Corpus", "ACO's worst cases", "ACO", "Shadermill"], cases, texts=2)


if __name__ == "__main__":
    main()
