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
from urllib.parse import quote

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
    "Instructions",
    "... without culling",
    "... or waits, nops and hints",
    "... where as many loops remain",
    "Code size",
    "Waves per SIMD",
    "VGPRs",
    "Spilled SGPRs",
    "Spilled VGPRs",
]


def ratios(pairs: Pairs, measure: str) -> str:
    values = [(int(ours[measure]), int(theirs[measure])) for ours, theirs in pairs if theirs.get(measure)]
    if not values:
        return "-"
    total = sum(ours for ours, _ in values) / sum(theirs for _, theirs in values)
    return f"{total:.3f} / {statistics.geometric_mean(ours / theirs for ours, theirs in values):.3f}"


def executed(
    spirv: Path, scratch: Path, pairs: Pairs, options: argparse.Namespace, debug: str = ""
) -> dict[str, float]:
    """By file, the ratio of the instructions that run on the emulator, where `verify` can compare them."""
    keys = aco.digests(spirv)
    keys = {row["file"]: keys[row["file"]] for row, _ in pairs}
    folder = scratch / f"executed-{options.target}{debug}"
    aco.copy_distinct(spirv, keys, folder)
    command = [str(options.shadermill), "verify", ".", "-t", options.target, "--against", "radv", "--effort", "1", "-v"]
    environment = os.environ | {"RADV_DEBUG": debug}
    lines = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout.splitlines()
    runs.note("Verified against RADV", [line for line in lines if not line.startswith(("passed:", "skipped:"))])
    matches = [re.match(r"passed: (\w+)\.spv .* executed ([\d.]+)x", line) for line in lines]
    found = {match[1]: float(match[2]) for match in matches if match}
    return {name: found[key] for name, key in keys.items() if key in found}


def figures(default: Pairs, unculled: dict[str, Row], dynamic: list[dict[str, float]]) -> list[str]:
    pairs = [(ours, unculled[ours["file"]]) for ours, _ in default]
    ran = [[max(each[ours["file"]], 0.01) for ours, _ in pairs if ours["file"] in each] for each in dynamic]

    def sums(measure: str) -> list[int]:
        return [sum(int(row[measure]) for row in side) for side in zip(*pairs, strict=True)]

    alike = [(ours, theirs) for ours, theirs in pairs if ours["loops"] == theirs.get("loops")]
    cells = [f"{len(pairs):,}", *(f"{statistics.geometric_mean(it):.3f} of {len(it):,}" if it else "-" for it in ran)]
    cells += [ratios(default, "instructions"), ratios(pairs, "instructions"), ratios(pairs, "useful")]
    cells.append(f"{ratios(alike, 'useful')} of {len(alike):,}" if alike else "-")
    cells.append(ratios(pairs, "code_size"))
    cells += [" / ".join(f"{total / len(pairs):.1f}" for total in sums(name)) for name in ("waves_per_simd", "vgprs")]
    return cells + [" / ".join(map(str, sums(measure))) for measure in ("spilled_sgprs", "spilled_vgprs")]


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
        peer = aco.Aco(options.shadermill, target, options.timeout, os.cpu_count() or 1, True, options.keep)
        one_target = argparse.Namespace(**vars(options) | {"target": target})
        runs.execute(runs.compile_command(one_target, spirv, run, 2, "--emit", "asm", "--no-cache"))
        default = peer.compile(spirv)
        unculled = peer.without_culling(spirv, default)
        pairs, others = aco.pair_up(runs.units(run), default)
        ran = executed(spirv, scratch, pairs, one_target)
        vertex = [pair for pair in pairs if pair[0]["stage"] == "vertex" and target in aco.CULLING]
        dynamic = [ran, ran | executed(spirv, scratch, vertex, one_target, "nonggc") if vertex else ran]
        groups: dict[str, Pairs] = defaultdict(list)
        for row, theirs in pairs:
            entry = quote(row["entry"], safe="").replace(".", "%2E")
            listing = run / "code" / target / f"{row['file']}.{entry}.{row['stage']}.s"
            row |= aco.survey(listing.read_text().splitlines())
            groups[options.apart if options.apart in Path(row["file"]).parts else ""].append((row, theirs))
        for group, members in sorted(groups.items()):
            name = f"{corpus.name}, {group or 'without ' + options.apart}" if len(groups) > 1 else corpus.name
            rows.append([name, target, *figures(members, unculled, dynamic)])
        runs.note(f"Not compared in {corpus.name} for {target}", others)
        runs.note(f"Furthest behind ACO in {corpus.name} for {target}", furthest_behind(pairs, options.worst))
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
