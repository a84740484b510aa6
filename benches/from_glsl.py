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


def compare(options: argparse.Namespace, scratch: Path) -> None:
    front, back = glslang_seconds(options.corpus), aco_seconds(options, scratch)
    shared = sorted(front.keys() & back.keys())
    for name in shared:
        (scratch / "shared" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(options.corpus / name, scratch / "shared" / name)
    parts = [sum(seconds[name] for name in shared) for seconds in (front, back)]

    os.environ["SHADERMILL_CACHE_DIR"] = str(scratch / "cache")
    rows = []
    for name, flags in CASES:
        cost = runs.execute(runs.compile_command(options, scratch / "shared", scratch / "run", 1, *flags))
        units = runs.units(scratch / "run")
        reused = sum(bool(row["reused"]) for row in units)
        times = [f"{cost.cpu_seconds:.2f}", f"{sum(parts) / cost.cpu_seconds:.1f}x"]
        rows.append([name, f"{len(units):,}", f"{reused:,}", *times])
    runs.print_table([f"{options.corpus.name} from GLSL", "Units", "Reused", "CPU seconds", "Less CPU"], rows)
    print(f"For the same {len(shared):,} files, glslang takes {parts[0]:.1f} s and ACO {parts[1]:.1f} s.")


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of GLSL or .shader_test files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(options, Path(scratch))


if __name__ == "__main__":
    main()
