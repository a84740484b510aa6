#!/usr/bin/env python3
"""Times the compiler on loops with chains of 100, 1,000 and 10,000 dependent phis, and prints Markdown."""

import tempfile
from pathlib import Path

import pyarrow.parquet
import runs

LENGTHS = [100, 1_000, 10_000]
# What phi k becomes on the next trip, from itself and the one before it.
UPDATES = {
    "wrap-around": "iadd %p{before} 1:32",
    "polynomial": "iadd %p{k} %p{before}",
    "unknown": "imul %p{k} %p{before}",
}


def chain(update: str, length: int) -> str:
    lines = ["shadermill-ir 1", "shader form=vector", "variable space=push", "variable space=shared size=4"]
    lines += ["%n:32 = load @0 0:32 space=push read_only=true", "loop"]
    lines += [f"%p{k}:32 = phi {k * k}:32 %q{k}" for k in range(length)]
    lines += ["%done:1 = uge %p0 %n", "if %done", "break 0", "end_if", "%q0:32 = iadd %p0 1:32"]
    lines += [f"%q{k}:32 = {update.format(k=k, before=k - 1)}" for k in range(1, length)]
    return "\n".join([*lines, f"store @1 0:32 %q{length - 1} space=shared", "end_loop", ""])


def main() -> None:
    options = runs.parser(__doc__).parse_args()
    # Thousands of live values would keep a register allocator busy for far longer than what is timed.
    options.target = "spirv"
    print("| Optimizer, µs per phi |", *(f"{length:,} |" for length in LENGTHS))
    print("|---|" + "---:|" * len(LENGTHS))
    with tempfile.TemporaryDirectory() as scratch:
        source, run = Path(scratch) / "source", Path(scratch) / "run"
        source.mkdir()
        for name, update in UPDATES.items():
            times = []
            for length in LENGTHS:
                (source / "chain.ir").write_text(chain(update, length))
                runs.execute(runs.compile_command(options, source, run, 1))
                passes = pyarrow.parquet.read_table(run / "passes").to_pylist()
                times.append(sum(row["wall_us"] for row in passes if row["pass"] == "optimize") / length)
            print(f"| {name} |", *(f"{time:.2f} |" for time in times))


if __name__ == "__main__":
    main()
