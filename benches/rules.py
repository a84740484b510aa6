#!/usr/bin/env python3
"""Measures what the algebraic rules gain on each corpus of SPIR-V, and what a thousand more that never fire cost.

Cost is counted in the processor's instructions by valgrind, which the machine's load does not move, on a sample of
each corpus. Reading the extra rules is counted apart, since it is paid once and not for each shader.
"""

import random
import re
import shutil
import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path

import runs

EXTRA_RULES = 1000
OPS = {"i": ["iadd", "imul", "iand", "ior", "ixor", "umin"], "f": ["fadd", "fmul", "fmin", "fmax"]}


def idle_rules() -> str:
    """Rules over the commonest ops, with constants that no shader has."""
    generator = random.Random(1)
    lines = []
    for number in range(EXTRA_RULES):
        kind = generator.choice("if")
        outer, inner = generator.choices(OPS[kind], k=2)
        constant = f"{777_000 + number}" + (".5" if kind == "f" else "")
        shape = generator.choice(["({0} a {2})", "({0} ({1} a b) {2})", "({0} ({1} a {2}) b)"])
        lines.append(f"idle_{number}: {shape.format(outer, inner, constant)} => a\n")
    return "".join(lines)


def count_instructions(command: list[str], scratch: Path) -> int:
    tool = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={scratch / 'counts'}"]
    report = subprocess.run([*tool, *command], capture_output=True, text=True).stderr
    return int(re.findall(r"I\s+refs:\s+([\d,]+)", report)[0].replace(",", ""))


def measure(corpus: Path, scratch: Path, options: Namespace) -> str:
    def command(folder: Path, *more: str) -> list[str]:
        return runs.compile_command(options, folder, scratch / "run", 1, "--no-cache", *more)

    def emitted(*more: str) -> int:
        runs.execute(command(corpus, *more))
        return sum(row["instructions"] or 0 for row in runs.units(scratch / "run"))

    files = sorted(corpus.rglob("*.spv"), key=lambda path: path.stat().st_size)
    for name, chosen in [("one", files[:1]), ("sample", files[:: max(1, len(files) // options.sample)])]:
        (scratch / name).mkdir()
        for number, path in enumerate(chosen):
            shutil.copy(path, scratch / name / f"{number}.spv")
    (scratch / "idle.rules").write_text(idle_rules())
    extra = ["--rules", str(scratch / "idle.rules")]
    plain, loaded = (
        [count_instructions(command(scratch / name, *more), scratch) for name in ["one", "sample"]]
        for more in [[], extra]
    )
    without, with_rules = emitted("--disable", "rules"), emitted()
    cost = (loaded[1] - loaded[0]) / (plain[1] - plain[0]) - 1
    return (
        f"| {corpus.name} | {without:,} | {with_rules:,} | {with_rules / without - 1:+.1%} | {cost:+.1%} "
        f"| {plain[0] / 1e6:.0f} M | {loaded[0] / 1e6:.0f} M |"
    )


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, nargs="+", help="a folder of .spv files, as `extract` writes them")
    parser.add_argument("--sample", type=int, default=100, help="about how many shaders valgrind sees")
    options = parser.parse_args()
    print("| Corpus | Without rules | With | Change | Cost of 1,000 idle rules | Start-up | With them |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(corpus, Path(scratch), options), flush=True)


if __name__ == "__main__":
    main()
