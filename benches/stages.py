#!/usr/bin/env python3
"""Compares Shadermill with RADV/ACO for each stage and chip, and prints the ratios as Markdown.

Both get the same SPIR-V files. Vertex, fragment and compute shaders are left out, unless they have a ray query.
Needs the environment of install-peers.
"""

import argparse
import statistics
import struct
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import aco
import code_quality
import runs
from aco import Pairs
from runs import Row

TITLES = [
    "Stage",
    "Target",
    "Shaders",
    "Executed",
    "Instructions",
    "Waves per SIMD",
    "Less CPU",
    "... beyond its least",
]
OLD_STAGES = {"vertex", "fragment", "compute"}
# The instruction that declares the capability of ray queries.
RAY_QUERY = struct.pack("<II", 2 << 16 | 17, 4472)
TRIES = 5


def fastest(tries: list[dict[str, Row]]) -> dict[str, Row]:
    return {name: min((each[name] for each in tries), key=lambda row: row["cpu_us"] or 0) for name in tries[0]}


def figures(pairs: Pairs, executed: dict[str, code_quality.Ran]) -> list[str]:
    ran = [executed[ours["file"]].instructions for ours, _ in pairs if ours["file"] in executed]
    waves = [statistics.mean(row["waves_per_simd"] for row in side) for side in zip(*pairs, strict=True)]
    our_time, their_time = (sum(row["cpu_us"] for row in side) for side in zip(*pairs, strict=True))
    partners = len(pairs) * min(theirs["cpu_us"] for _, theirs in pairs)
    return [
        str(len(pairs)),
        f"{statistics.geometric_mean(ran):.2f} of {len(ran)}" if ran else "-",
        code_quality.ratios(pairs, "instructions"),
        " / ".join(f"{mean:.1f}" for mean in waves),
        f"{their_time / our_time:.1f}x",
        f"{(their_time - partners) / our_time:.1f}x" if len(pairs) > 2 else "-",
    ]


def compare(spirv: Path, scratch: Path, options: argparse.Namespace) -> list[list[str]]:
    def ours() -> dict[str, Row]:
        runs.execute(runs.compile_command(options, spirv, scratch / "run", 1, "--no-cache"))
        return {row["file"]: row for row in runs.units(scratch / "run")}

    peer = replace(aco.Aco(options.shadermill, options.target, timeout=10), culls=False)
    theirs = fastest([peer.compile(spirv) for _ in range(TRIES)])
    pairs, others = aco.pair_up(list(fastest([ours() for _ in range(TRIES)]).values()), theirs)
    runs.note(f"Not compared for {options.target}", others)
    groups: dict[str, Pairs] = defaultdict(list)
    for pair in pairs:
        stage = pair[0]["stage"]
        if stage not in OLD_STAGES:
            groups[stage.replace("_", " ").capitalize()].append(pair)
        elif RAY_QUERY in (spirv / pair[0]["file"]).read_bytes():
            groups["Ray queries"].append(pair)
    compared = [pair for group in groups.values() for pair in group]
    executed = code_quality.executed(spirv, scratch, compared, options, "nonggc")
    return [[stage, options.target, *figures(group, executed)] for stage, group in groups.items()]


def main() -> None:
    parser = runs.parser(__doc__, has_corpora=True)
    parser.set_defaults(target="gfx1030,gfx1100,gfx1201")
    options = parser.parse_args()
    runs.require(str(options.shadermill))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for index, corpus in enumerate(options.corpus):
            runs.note(f"Not read in {corpus.name}", runs.extract(options, corpus, scratch / f"all/{index}"))
        aco.copy_distinct(scratch / "all", aco.digests(scratch / "all"), scratch / "spirv")
        each = [argparse.Namespace(**vars(options) | {"target": target}) for target in options.target.split(",")]
        rows = [row for one in each for row in compare(scratch / "spirv", scratch, one)]
    runs.print_table(TITLES, sorted(rows), texts=2)


if __name__ == "__main__":
    main()
