#!/usr/bin/env python3
"""Measures the CPU time that the x86 back end's code takes to run, beside that from wasmtime's Cranelift.

MODULES is the folder that `datasets/gather.py wasm` fills. The programs in benches/programs are built with clang-19.
Each time is the least of some tries, ours and the peer's in turn. Every checksum must be the peer's, on x86-32 too.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import runs
import wasmtime

HERE = Path(__file__).resolve().parent
ROUNDS = 40
ZSTD_LEVELS = 12

# A checksum, and the CPU seconds that it took.
Sample = tuple[int, float]


def timed(work: Callable[[], int]) -> Sample:
    started = time.process_time()
    return work(), time.process_time() - started


def peer_program(module: Path) -> Callable[[], Sample]:
    store = wasmtime.Store()
    compiled = wasmtime.Module.from_file(store.engine, module)

    def run() -> Sample:
        exports: Any = wasmtime.Instance(store, compiled, []).exports(store)
        exports["_initialize"](store)
        return timed(lambda: exports["run"](store, ROUNDS))

    return run


def peer_zstd(module: Path, data: bytes) -> Callable[[], Sample]:
    """Does what hosts/zstd.c does."""
    store = wasmtime.Store()
    compiled = wasmtime.Module.from_file(store.engine, module)

    def run() -> Sample:
        def resize_heap(size: int) -> int:
            return int(exports["f"].grow(store, (size - exports["f"].data_len(store)) // 65536 + 1) >= 0)

        types: list[Any] = [wanted.type for wanted in compiled.imports]
        imports = [wasmtime.Func(store, ty, resize_heap) for ty in types]
        exports: Any = wasmtime.Instance(store, compiled, imports).exports(store)
        exports["g"](store)
        size = len(data)
        original, packed, unpacked = (exports["s"](store, room) for room in (size, 2 * size + 64, size))
        exports["f"].write(store, data, original)

        def round_trip(level: int) -> int:
            packed_size: int = exports["m"](store, packed, 2 * size + 64, original, size, level)
            exports["r"](store, unpacked, size, packed, packed_size)
            return packed_size

        return timed(lambda: sum(map(round_trip, range(1, ZSTD_LEVELS + 1))))

    return run


def ours(options: argparse.Namespace, module: Path, bits: int, folder: Path, *arguments: str) -> Callable[[], Sample]:
    """Links a module with the host of its name."""
    command = [options.shadermill, "compile", module, "--root", module.parent, "-t", f"x86-{bits}", "--emit", "bin"]
    subprocess.run([*command, "--cpu", options.cpu, "-o", folder, *options.more], stdout=subprocess.DEVNULL, check=True)
    header, code = (next(folder.rglob(pattern)) for pattern in ("*.h", "*.o"))
    host, program = HERE / "hosts" / f"{module.stem}.c", folder / "host"
    subprocess.run(["cc", f"-m{bits}", "-O2", "-include", header, host, code, "-o", program], check=True)

    def run() -> Sample:
        checksum, seconds = subprocess.run([program, *arguments], stdout=subprocess.PIPE, check=True).stdout.split()
        return int(checksum), float(seconds)

    return run


def run_times(options: argparse.Namespace, scratch: Path) -> None:
    zstd, sample = options.modules / "zstd.wasm", options.modules / "brotli.wasm"
    cases = [("zstd", zstd, peer_zstd(zstd, sample.read_bytes()), [str(ZSTD_LEVELS), str(sample)])]
    for source in sorted(HERE.glob("programs/*.c")):
        module = scratch / source.stem / "program.wasm"
        module.parent.mkdir()
        flags = ["--target=wasm32-wasi", "-mexec-model=reactor", "-O2", "-msimd128"]
        subprocess.run(["clang-19", *flags, source, "-o", module], check=True)
        cases.append((source.stem, module, peer_program(module), [str(ROUNDS)]))
    rows, ratios = [], []
    for name, module, peer, arguments in cases:
        wide, narrow = (ours(options, module, bits, scratch / f"{name}-{bits}", *arguments) for bits in (64, 32))
        tries = [[run() for run in (wide, peer, narrow)] for _ in range(options.tries)]
        if len({checksum for samples in tries for checksum, _ in samples}) != 1:
            sys.exit(f"{name}: the checksums differ: {tries[0]}")
        best = [min(seconds for _, seconds in samples) for samples in zip(*tries, strict=True)]
        ratios.append(best[0] / best[1])
        rows.append([name, f"{best[0]:.3f}", f"{best[1]:.3f}", f"{ratios[-1]:.2f}", f"{best[2]:.3f}"])
    rows.append(["Geometric mean", "", "", f"{geometric_mean(ratios):.2f}", ""])
    runs.print_table(["Running", "x86-64, s", "Cranelift, s", "Ratio", "x86-32, s"], rows)


def main() -> None:
    parser = runs.parser(__doc__, has_target=False)
    parser.add_argument("modules", type=Path, metavar="MODULES")
    parser.add_argument("--cpu", default="avx2", help="default: avx2, since the peer uses all that this machine has")
    parser.add_argument("--tries", type=int, default=5, help="default: 5")
    parser.add_argument("--more", action="append", default=[], help="an option for the code that is run: --more=-O0")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run_times(options, Path(scratch))


if __name__ == "__main__":
    main()
