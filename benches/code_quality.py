#!/usr/bin/env python3
"""Compares Shadermill's code with RADV/ACO's, for each corpus and AMD target, and prints the ratios as Markdown.

Both get the same SPIR-V files, and only shaders that both compile at the same wave size are compared. Those and the
shaders furthest behind are listed on stderr. -t takes a list. Needs the environment of install-peers.
"""

import argparse
import math
import os
import re
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import aco
import runs
from aco import Pairs
from runs import Row

TITLES = [
    "Corpus",
    "Target",
    "Shaders",
    "Executed",
    "Executed without culling",
    "Modelled cycles",
    "Over 1.25x",
    "Instructions",
    "... without culling",
    "Code size",
    "Waves per SIMD",
    "Fewer waves",
    "VGPRs",
    "Spills where ACO has none",
]
FAR_BEHIND = 1.25


class Ran(NamedTuple):
    """Ours over the driver's, in the launches that were compared."""

    cycles: float
    instructions: float


def ratios(pairs: Pairs, measure: str) -> str:
    values = [(int(ours[measure]), int(theirs[measure])) for ours, theirs in pairs if theirs.get(measure)]
    if not values:
        return "-"
    total = sum(ours for ours, _ in values) / sum(theirs for _, theirs in values)
    return f"{total:.3f} / {statistics.geometric_mean(ours / theirs for ours, theirs in values):.3f}"


def executed(spirv: Path, scratch: Path, pairs: Pairs, options: argparse.Namespace, debug: str = "") -> dict[str, Ran]:
    """By file, the ratios of what runs on the emulator, where `verify` can compare them."""
    keys = aco.digests(spirv)
    keys = {row["file"]: keys[row["file"]] for row, _ in pairs}
    folder = scratch / f"executed-{options.target}{debug}"
    aco.copy_distinct(spirv, keys, folder)
    command = [str(options.shadermill), "verify", ".", "-t", options.target, "--against", "radv", "--effort", "1", "-v"]
    environment = os.environ | {"RADV_DEBUG": debug}
    lines = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout.splitlines()
    runs.note("Verified against RADV", [line for line in lines if not line.startswith(("passed:", "skipped:"))])
    matches = [re.match(r"passed: (\w+)\.spv .* modelled ([\d.]+)x.* executed ([\d.]+)x", line) for line in lines]
    found = {match[1]: Ran(max(float(match[2]), 0.01), max(float(match[3]), 0.01)) for match in matches if match}
    return {name: found[key] for name, key in keys.items() if key in found}


def spills(row: Row) -> bool:
    return any(int(row.get(measure) or 0) for measure in ("scratch", "spilled_sgprs", "spilled_vgprs"))


def figures(default: Pairs, unculled: dict[str, Row], dynamic: list[dict[str, Ran]]) -> list[str]:
    pairs = [(ours, unculled[ours["file"]]) for ours, _ in default]
    ran = [[each[ours["file"]] for ours, _ in pairs if ours["file"] in each] for each in dynamic]

    def means(measure: str) -> str:
        return " / ".join(f"{statistics.mean(int(row[measure]) for row in it):.1f}" for it in zip(*pairs, strict=True))

    def mean_ratio(values: list[float]) -> str:
        return f"{statistics.geometric_mean(values):.3f}" if values else "-"

    return [
        f"{len(ran[0]):,} of {len(pairs):,}",
        mean_ratio([it.instructions for it in ran[0]]),
        mean_ratio([it.instructions for it in ran[1]]),
        mean_ratio([it.cycles for it in ran[1]]),
        " / ".join(str(sum(it[side] > FAR_BEHIND for it in ran[1])) for side in (1, 0)),
        ratios(default, "instructions"),
        ratios(pairs, "instructions"),
        ratios(pairs, "code_size"),
        means("waves_per_simd"),
        str(sum(int(ours["waves_per_simd"]) < int(theirs["waves_per_simd"]) for ours, theirs in pairs)),
        means("vgprs"),
        str(sum(spills(ours) and not spills(theirs) for ours, theirs in pairs)),
    ]


def furthest_behind(pairs: Pairs, listed: int) -> list[str]:
    lines = []
    for measure in "instructions", "vgprs", "spilled_vgprs":
        values = [(int(row[measure]), int(peer[measure]), row["file"]) for row, peer in pairs]
        behind = [value for value in values if value[0] > value[1]]
        behind.sort(key=lambda value: (value[0] / value[1] if value[1] else math.inf, value[0]), reverse=True)
        lines += [f"{measure}: {own} against {peer} in {file}" for own, peer, file in behind[:listed]]
    return lines


def compare(corpus: Path, scratch: Path, options: argparse.Namespace) -> list[list[str]]:
    spirv, run, rows = scratch / "spirv", scratch / "run", []
    runs.note(f"Not read in {corpus.name}", runs.extract(options, corpus, spirv))
    for target in options.target.split(","):
        peer = aco.Aco(options.shadermill, target, options.timeout, os.cpu_count() or 1, keep=options.keep)
        one_target = argparse.Namespace(**vars(options) | {"target": target})
        runs.execute(runs.compile_command(one_target, spirv, run, 2, "--no-cache"))
        default = peer.compile(spirv)
        unculled = peer.without_culling(spirv, default)
        pairs, others = aco.pair_up(runs.units(run), default)
        ran = executed(spirv, scratch, pairs, one_target)
        vertex = [pair for pair in pairs if pair[0]["stage"] == "vertex" and target in aco.CULLING]
        dynamic = [ran, ran | executed(spirv, scratch, vertex, one_target, "nonggc") if vertex else ran]
        groups: dict[str, Pairs] = defaultdict(list)
        for row, theirs in pairs:
            groups[options.apart if options.apart in Path(row["file"]).parts else ""].append((row, theirs))
        for group, members in sorted(groups.items()):
            name = f"{corpus.name}, {group or 'without ' + options.apart}" if len(groups) > 1 else corpus.name
            rows.append([name, target, *figures(members, unculled, dynamic)])
        runs.note(f"Not compared in {corpus.name} for {target}", others)
        runs.note(f"Furthest behind ACO in {corpus.name} for {target}", furthest_behind(pairs, options.worst))
        slow = sorted(((it, file) for file, it in dynamic[1].items() if max(it) > FAR_BEHIND), reverse=True)
        runs.note(f"Over {FAR_BEHIND}x in {corpus.name} for {target}", [f"{it} in {file}" for it, file in slow])
    return rows


def main() -> None:
    parser = runs.parser(__doc__, has_corpora=True)
    parser.add_argument("--apart", default="skia", help="a subfolder to give a row of its own; default: skia")
    parser.add_argument("--timeout", type=int, default=10, help="seconds after which ACO gives a shader up")
    parser.add_argument("--keep", type=Path, help="a folder that keeps ACO's figures for the next run")
    parser.add_argument("--worst", type=int, default=3, help="shaders to list for each measure")
    options = parser.parse_args()
    runs.require(str(options.shadermill))
    rows = []
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            rows += compare(corpus, Path(scratch), options)
    runs.print_table(TITLES, rows, texts=2)


if __name__ == "__main__":
    main()
