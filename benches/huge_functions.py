#!/usr/bin/env python3
"""Compiles WebAssembly functions of shapes that could take quadratic time, at one size and at four times that."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import runs

SIZE = 20_000


def each(count: int, text: str) -> str:
    return " ".join(text.format(n=n, next=n + 1) for n in range(count))


# Each is the body of a function with one `i32` parameter.
SHAPES: dict[str, Callable[[int], str]] = {
    "nested blocks and a table": lambda n: (
        f"{each(n, 'block')} local.get 0 br_table {each(n, '{n}')} {each(n, 'end local.get 0 i32.load local.set 0')}"
    ),
    "nested loops": lambda n: f"{each(n, 'loop')} {each(n, 'local.get 0 br_if 0 end')}",
    "nested ifs": lambda n: f"{each(n, 'local.get 0 i32.load local.tee 0 if')} {each(n, 'end')}",
    "exits from one block": lambda n: (
        f"block {each(n, 'local.get 0 i32.load local.tee 0 br_if 0')} end {each(n, 'i32.const {n} drop')}"
    ),
    "values live across calls": lambda n: (
        f"{each(n, 'local.get 0 i32.load offset={n} local.get 0 if call $other end')} {each(n // 2, 'i32.store')}"
    ),
    "counted loops in a row": lambda n: each(
        n // 4,
        "i32.const 0 local.set 0 loop local.get 0 local.get 0 i32.store "
        "local.get 0 i32.const 4 i32.add local.tee 0 i32.const 4000 i32.ne br_if 0 end",
    ),
    "locals that all merge": lambda n: (
        f"(local {each(n // 2, 'i32')}) loop {each(n // 2, 'local.get {next} if local.get {n} local.set {next} end')} "
        "local.get 0 br_if 0 end"
    ),
}


def main() -> None:
    options = runs.parser(__doc__, has_target=False).parse_args()
    options.target = "x86-64"
    print(f"{'shape':<28}{'ms':>7}{'at 4x':>7}{'growth':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        corpus, run = Path(scratch, "corpus"), Path(scratch, "run")
        corpus.mkdir()
        for name, body in SHAPES.items():
            times = []
            for size in (SIZE, 4 * SIZE):
                (corpus / "a.wat").write_text(f"(module (memory 1) (func $other) (func (param i32) {body(size)}))")
                runs.execute(runs.compile_command(options, corpus, run, 1))
                [unit] = runs.units(run)
                assert unit["status"] == "ok", unit["message"]
                times.append(unit["cpu_us"] / 1000)
            print(f"{name:<28}{times[0]:>7.0f}{times[1]:>7.0f}{times[1] / times[0]:>8.1f}")


if __name__ == "__main__":
    main()
