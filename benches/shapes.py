#!/usr/bin/env python3
"""Compiles each shape of datasets/write_shapes.py at one size and at ten times that, and prints how the time grows.

The default size is that of the largest real shaders, 10,000 instructions.
"""

import resource
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet
import runs

GENERATOR = Path(__file__).resolve().parent.parent / "datasets/write_shapes.py"
# The heading, the end of the file's name and the target.
COLUMNS = [
    ("gfx1030, divergent", "divergent.spv", "gfx1030"),
    ("gfx1030, uniform", "uniform.spv", "gfx1030"),
    ("spirv", "divergent.spv", "spirv"),
    ("x86-64", "module.wat", "x86-64"),
]
MEMORY_CAP = 4 << 30
# A pass with less of the time than this grows by noise alone.
LEAST_SHARE = 0.1


@dataclass
class Times:
    """In milliseconds of CPU time."""

    total: float
    passes: dict[str, float]


def measure(shadermill: str, file: Path, target: str, repeats: int, cpu_cap: int) -> Times | str:
    """The best of some runs under caps on memory and time, or why there is none."""

    def set_caps() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_cap, cpu_cap))
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    run, found = file.parent / "run", []
    command = [shadermill, "compile", str(file), "-t", target, "-o", str(run), "--force", "--no-cache", "-j1"]
    for _ in range(repeats):
        if subprocess.run(command, capture_output=True, preexec_fn=set_caps).returncode not in (0, 1):
            return "past a cap"
        [unit] = runs.units(run)
        if unit["status"] != "ok":
            return f"{unit['status']}: {unit['message']}"
        wall: Counter[str] = Counter()
        for row in pyarrow.parquet.read_table(run / "passes").to_pylist():
            wall[row["pass"]] += row["wall_us"]
        total = unit["cpu_us"] / 1000
        found.append(Times(total, {name: total * time / wall.total() for name, time in wall.items()}))
    return min(found, key=lambda times: times.total)


def describe(small: Times | str, large: Times | str, by_pass: bool) -> str:
    if isinstance(small, str) or isinstance(large, str):
        return small if isinstance(small, str) else f"{small.total:.0f} ms, then {large}"
    text = f"{large.total:.0f} ms, {large.total / small.total:.0f}x"
    costly = [name for name, time in large.passes.items() if time >= LEAST_SHARE * large.total]
    ratios = (f"{name} {large.passes[name]:.0f} ms {large.passes[name] / small.passes[name]:.0f}x" for name in costly)
    return f"{text} ({', '.join(ratios)})" if by_pass else text


def main() -> None:
    parser = runs.parser(__doc__, has_target=False)
    parser.add_argument("shapes", nargs="*", metavar="shape", help="default: all")
    parser.add_argument("--size", type=int, default=10_000, help="instructions at the smaller size; default: 10000")
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")
    parser.add_argument("--cpu-cap", type=int, default=20, help="seconds for one compile; default: 20")
    parser.add_argument("--by-pass", action="store_true", help="give the time and growth of each costly pass too")
    options = parser.parse_args()
    print("| Time at the larger size, and its growth |", *(f"{heading} |" for heading, *_ in COLUMNS))
    print("|---|" + "---:|" * len(COLUMNS))
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(size)) for size in (options.size, 10 * options.size)]
        for folder in folders:
            subprocess.run([sys.executable, GENERATOR, folder, folder.name, *options.shapes], check=True)
        for name in sorted({file.name.partition(".")[0] for file in folders[0].iterdir()}):
            cells = []
            for _, suffix, target in COLUMNS:
                small, large = (
                    measure(options.shadermill, folder / f"{name}.{suffix}", target, options.repeats, options.cpu_cap)
                    for folder in folders
                )
                cells.append(describe(small, large, options.by_pass))
            print(f"| {name.replace('_', ' ').capitalize()} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
