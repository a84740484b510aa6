#!/usr/bin/env python3
"""Runs Shadermill beside RADV/ACO on each corpus, and prints their costs and their code's figures as Markdown.

Both get the same SPIR-V files. Only shaders that both compile at the same wave size are compared; the rest are listed.
Shadermill's time is the CPU time of its whole process. ACO's is that of creating each pipeline in a warm process.
Needs the environment of install-peers.
"""

import argparse
import csv
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import runs
from runs import Row

FAMILIES = {
    "gfx600": "tahiti",
    "gfx700": "bonaire",
    "gfx803": "polaris10",
    "gfx900": "vega10",
    "gfx1010": "navi10",
    "gfx1030": "navi21",
    "gfx1100": "navi31",
}
MEASURES = ["instructions", "code_size", "vgprs", "spilled_vgprs", "spilled_sgprs", "waves_per_simd"]


def run_aco(folder: Path, options: argparse.Namespace) -> dict[str, Row]:
    paths = "".join(f"{path.relative_to(folder)}\n" for path in sorted(folder.rglob("*.spv")))
    family = options.family or FAMILIES.get(options.target, options.target)
    command = ["aco-stats", "-f", family, "-r", str(options.aco_repeats), "-t", str(options.timeout)]
    result = subprocess.run(command, input=paths, cwd=folder, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"aco-stats failed:\n{result.stderr}")
    return {row["path"]: row for row in csv.DictReader(result.stdout.splitlines())}


def pair_up(ours: list[Row], theirs: dict[str, Row]) -> tuple[list[tuple[Row, Row]], list[str]]:
    """The shaders that can be compared, and a line for each that cannot."""
    pairs, others = [], []
    entry_points = Counter(row["file"] for row in ours)
    for row in sorted(ours, key=lambda row: str(row["file"])):
        peer = theirs.get(row["file"], {"status": "not run"})
        if entry_points[row["file"]] > 1:
            others.append(f"{row['file']}: aco-stats compiles only the first of its entry points")
        elif reason := runs.why_not_comparable(row, peer):
            others.append(f"{row['file']}: {reason}")
        else:
            pairs.append((row, peer))
    return pairs, others


def report_speed(common: Path, scratch: Path, theirs: dict[str, Row], options: argparse.Namespace) -> None:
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
    # A process's peak includes its parent's at the fork, so the parent must be smaller than Python is.
    runs.execute(["time", "-q", "-f", "%M", "-o", str(scratch / "peak"), *command("threaded", 2)])
    peak_megabytes = int((scratch / "peak").read_text()) * 1024 / 1e6

    overhead_us = (cpu_seconds * 1e6 - sum(row["cpu_us"] for row in rows)) / len(rows)
    peer_us = [float(theirs[row["file"]]["cpu_us"]) for row in rows]
    ratios = [peer / (row["cpu_us"] + overhead_us) for peer, row in zip(peer_us, rows, strict=True)]
    print("| Cost | |\n|---|---:|")
    print(f"| ACO's CPU time | {sum(peer_us) / 1e6:.3f} s |")
    print(f"| Shadermill's CPU time | {cpu_seconds:.3f} s |")
    print(f"| ... of it outside the compiler, per shader | {overhead_us:.1f} µs |")
    print(f"| Ratio of totals | {sum(peer_us) / 1e6 / cpu_seconds:.1f}x |")
    print(f"| Median ratio | {statistics.median(ratios):.1f}x |")
    print(f"| Scaling: `-j 2` against two `-j 1` processes | {min(side_by_side) / 2 / min(threaded):.0%} |")
    print(f"| Peak memory at `-j 2` | {peak_megabytes:.0f} MB |\n")


def report_code(pairs: list[tuple[Row, Row]], listed: int) -> None:
    print("| Measure | Shadermill | ACO | Ratio of totals | Median ratio |\n|---|---:|---:|---:|---:|")
    worst = []
    for measure in MEASURES:
        values = [(int(row[measure]), int(peer[measure]), row["file"]) for row, peer in pairs if peer[measure]]
        ours, theirs = sum(value[0] for value in values), sum(value[1] for value in values)
        ratios = [own / peer for own, peer, _ in values if peer]
        total, median = (f"{ours / theirs:.3f}", f"{statistics.median(ratios):.3f}") if ratios else ("-", "-")
        print(f"| {measure} | {ours:,} | {theirs:,} | {total} | {median} |")
        if measure in ("instructions", "vgprs", "spilled_vgprs"):
            behind = [value for value in values if value[0] > value[1]]
            behind.sort(key=lambda value: (value[0] / value[1] if value[1] else math.inf, value[0]), reverse=True)
            worst += [f"{measure}: {own} against {peer} in {file}" for own, peer, file in behind[:listed]]
    print_list("Furthest behind ACO", worst, len(worst))


def print_list(title: str, lines: list[str], limit: int) -> None:
    if lines:
        rest = [f"and {len(lines) - limit} more"] if len(lines) > limit else []
        print(f"\n{title}:\n", *(f"- {line}" for line in lines[:limit] + rest), sep="\n")


def compare(corpus: Path, scratch: Path, options: argparse.Namespace) -> None:
    spirv, common = scratch / "spirv", scratch / "common"
    unread = runs.extract(options, corpus, spirv)
    runs.execute(runs.compile_command(options, spirv, scratch / "all", 2))
    theirs = run_aco(spirv, options)
    pairs, others = pair_up(runs.units(scratch / "all"), theirs)
    others += unread
    print(f"\n## {corpus}\n\n{len(pairs):,} shaders compared, {len(others):,} not.\n")
    if pairs:
        for row, _ in pairs:
            (common / row["file"]).parent.mkdir(parents=True, exist_ok=True)
            (spirv / row["file"]).rename(common / row["file"])
        report_speed(common, scratch, theirs, options)
        report_code(pairs, options.worst)
    print_list("Not compared", others, 10 * options.worst)


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, nargs="+", help="a folder of shaders in any form that Shadermill reads")
    parser.add_argument("--family", help="Mesa's name for the chip; by default one of the target's generation")
    parser.add_argument("--repeats", type=int, default=3, help="runs of Shadermill, of which the fastest counts")
    parser.add_argument("--aco-repeats", type=int, default=3, help="the same for each shader in ACO")
    parser.add_argument("--timeout", type=int, default=30, help="CPU seconds after which ACO gives a shader up")
    parser.add_argument("--worst", type=int, default=5, help="shaders to list for each measure")
    options = parser.parse_args()
    runs.require("aco-stats", "time", str(options.shadermill))
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            compare(corpus, Path(scratch), options)


if __name__ == "__main__":
    main()
