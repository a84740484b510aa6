#!/usr/bin/env python3
"""Times `compile` on a folder of GLSL, beside glslang and then ACO, and prints Markdown.

Only the files that both sides compile are compared. Shadermill's time includes its helper processes.
"""

import argparse
import os
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import aco
import glslang
import runs

CASES = [
    ("`--no-cache`: copies are compiled again", ["--no-cache"]),
    ("An empty cache", []),
    # This flag makes another key for the results, and changes nothing in machine code.
    ("Other options: glslang's output is cached", ["--strip"]),
    ("The same options: the results are cached", []),
]


class Try(NamedTuple):
    seconds: float
    units: int
    reused: int


def glslang_seconds(corpus: Path) -> dict[str, float]:
    """For each file that it compiles whole, by its path from the corpus."""
    compiler, seconds = glslang.Glslang(), {}
    for path in sorted(path for path in corpus.rglob("*") if path.is_file()):
        stages = [compiler.seconds(kind, text) for kind, text in glslang.stages(path)]
        if stages and None not in stages:
            seconds[str(path.relative_to(corpus))] = sum(stage or 0 for stage in stages)
    return seconds


def aco_seconds(options: argparse.Namespace, scratch: Path) -> dict[str, float]:
    """The same, from Shadermill's SPIR-V."""
    runs.extract(options, options.corpus, scratch / "spirv")
    by_source = defaultdict(list)
    for name, row in aco.Aco(options.shadermill, options.target, timeout=10).compile(scratch / "spirv").items():
        source = next(name[:end] for end in range(len(name), 0, -1) if (options.corpus / name[:end]).is_file())
        by_source[source].append(row)
    whole = {source: rows for source, rows in by_source.items() if all(row["status"] == "ok" for row in rows)}
    return {source: sum(row["cpu_us"] for row in rows) / 1e6 for source, rows in whole.items()}


def our_tries(options: argparse.Namespace, corpus: Path) -> list[Try]:
    """One of each case, in their order."""
    tries = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHADERMILL_CACHE_DIR"] = str(Path(scratch, "cache"))
        for _, flags in CASES:
            cost = runs.execute(runs.compile_command(options, corpus, Path(scratch, "run"), 1, *flags))
            units = runs.units(Path(scratch, "run"))
            tries.append(Try(cost.cpu_seconds, len(units), sum(bool(row["reused"]) for row in units)))
    return tries


def compare(options: argparse.Namespace, scratch: Path) -> None:
    by_aco = aco_seconds(options, scratch)
    shared = sorted(glslang_seconds(options.corpus).keys() & by_aco.keys())
    for name in shared:
        (scratch / "shared" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(options.corpus / name, scratch / "shared" / name)

    turns = [
        (sum(glslang_seconds(scratch / "shared").values()), our_tries(options, scratch / "shared"))
        for _ in range(options.tries)
    ]
    front = min(seconds for seconds, _ in turns)
    back = sum(by_aco[name] for name in shared)
    rows = []
    for index, (name, _) in enumerate(CASES):
        best = min(tries[index] for _, tries in turns)
        ratio = (front + back) / best.seconds
        rows.append([name, f"{best.units:,}", f"{best.reused:,}", f"{best.seconds:.2f}", f"{ratio:.1f}x"])
    runs.print_table([f"{options.corpus.name} from GLSL", "Units", "Reused", "CPU seconds", "Less CPU"], rows)
    print(f"For the same {len(shared):,} files, glslang takes {front:.1f} s and ACO {back:.1f} s.")


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of GLSL or .shader_test files")
    parser.add_argument("--tries", type=int, default=3, help="default: 3")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(options, Path(scratch))


if __name__ == "__main__":
    main()
