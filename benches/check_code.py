#!/usr/bin/env python3
"""Compiles each corpus for an AMD target and checks the code against LLVM and against itself.

  - llvm-mc assembles every .s to the bytes in the .o beside it.
  - llvm-objdump reads every .o, and knows each instruction. It cannot read gfx600 and gfx700.
  - `-j 1` and `-j 2` give the same rows, apart from times, and the same files.

Exits with 1 if a check fails.
"""

import argparse
import re
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import runs

# Starting an LLVM tool costs as much as a dozen shaders do.
FILES_PER_PROCESS = 200
NO_DISASSEMBLER = ["gfx600", "gfx700"]


def sections(elf: bytes) -> dict[str, bytes]:
    (table,), (count, names) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3C)
    headers = [struct.unpack_from("<I20xQQ", elf, table + 64 * index) for index in range(count)]
    strings = elf[headers[names][1] :]
    return {strings[name : strings.index(0, name)].decode(): elf[at : at + size] for name, at, size in headers}


def check_assembly(paths: list[Path], features: str, options: argparse.Namespace) -> Iterator[str]:
    """Assembles the files as one, each in a section of its own and with its own symbols."""
    text = ""
    for index, path in enumerate(paths):
        part = re.sub(r"(?m)^\s*\.text$", f'.section .text.{index},"ax",@progbits', path.read_text())
        part = re.sub(r'(?m)^(\s*\.(?:globl|type|size) )?"', rf'\g<1>"{index}.', part)
        text += re.sub(r"\.L(?=\d)", f".L{index}_", part)
    command = [f"llvm-mc-{options.llvm}", "-triple=amdgcn-mesa-mesa3d", f"-mcpu={options.target}", features]
    result = subprocess.run([*command, "-filetype=obj"], input=text.encode(), capture_output=True)
    if result.returncode != 0 and len(paths) > 1:
        yield from check_assembly(paths[: len(paths) // 2], features, options)
        yield from check_assembly(paths[len(paths) // 2 :], features, options)
    elif result.returncode != 0:
        yield f"{paths[0]}: llvm-mc: {' '.join(result.stderr.decode().splitlines()[:2])}"
    else:
        assembled = sections(result.stdout)
        for index, path in enumerate(paths):
            if assembled[f".text.{index}"] != sections(path.with_suffix(".o").read_bytes())[".text"]:
                yield f"{path}: llvm-mc gives other bytes"


def check_objects(paths: list[Path], features: str, options: argparse.Namespace) -> Iterator[str]:
    objects = [str(path.with_suffix(".o")) for path in paths]
    command = [f"llvm-objdump-{options.llvm}", "-d", f"-{features}", *objects]
    result = subprocess.run(command, capture_output=True, text=True)
    listings = re.split(r"(?m)^.*:\tfile format elf64-amdgpu$", result.stdout)[1:]
    if result.returncode != 0 or len(listings) != len(objects):
        yield f"llvm-objdump read {len(listings)} of {len(objects)} objects: {result.stderr.strip()}"
        return
    for path, listing in zip(objects, listings, strict=True):
        if unknown := re.search(r"(?m)^\s*(\.long|\.byte|<unknown>).*", listing.partition("<.constants>:")[0]):
            yield f"{path}: llvm-objdump does not know {' '.join(unknown[0].split())}"


def check_batch(options: argparse.Namespace, batch: tuple[str, list[Path]]) -> list[str]:
    features, paths = batch
    objects = [] if options.target in NO_DISASSEMBLER else check_objects(paths, features, options)
    return [*check_assembly(paths, features, options), *objects]


def check_threads(one: Path, two: Path) -> Iterator[str]:
    rows = [[{**row, "cpu_us": None} for row in runs.units(run)] for run in (one, two)]
    if rows[0] != rows[1]:
        yield "the units tables of -j 1 and -j 2 differ"
    files = [{path.relative_to(run) for path in run.glob("code/**/*") if path.is_file()} for run in (one, two)]
    for name in sorted(files[0] | files[1]):
        if name not in files[0] or name not in files[1] or (one / name).read_bytes() != (two / name).read_bytes():
            yield f"{name} differs between -j 1 and -j 2"


def check(corpus: Path, scratch: Path, options: argparse.Namespace) -> bool:
    one, two = scratch / "one", scratch / "two"
    wave = ["--wave", options.wave] if options.wave else []
    for jobs, run in enumerate((one, two), start=1):
        runs.execute(runs.compile_command(options, corpus, run, jobs, "--emit", "asm,bin", "--no-cache", *wave))
    rows = runs.units(one)
    compiled = sum(row["status"] == "ok" for row in rows)
    paths = sorted(one.glob("code/**/*.s"))
    faults = list(check_threads(one, two))
    if len(paths) != compiled or not paths:
        faults.append(f"{compiled} units compiled, and {len(paths)} have assembly")

    by_features: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        with path.open() as file:
            options.target, _, lanes = file.readline().strip("; \n").partition(", wave")
            by_features[f"-mattr=+wavefrontsize{lanes}"].append(path)
    batches = [
        (features, group[start : start + FILES_PER_PROCESS])
        for features, group in by_features.items()
        for start in range(0, len(group), FILES_PER_PROCESS)
    ]
    with ThreadPoolExecutor(2) as pool:
        faults += [fault for found in pool.map(partial(check_batch, options), batches) for fault in found]
    for fault in faults:
        print(fault.replace(f"{one}/", ""))
    print(
        f"{corpus}, {options.target}: {compiled} of {len(rows)} units compiled and were checked; {len(faults)} faults"
    )
    return not faults


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, nargs="+", help="a folder of shaders")
    parser.add_argument("--wave", choices=["32", "64"], help="passed on to shadermill")
    parser.add_argument("--llvm", default="19", help="the version in the names of LLVM's tools; default: 19")
    options = parser.parse_args()
    passed = True
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            passed &= check(corpus, Path(scratch), options)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
