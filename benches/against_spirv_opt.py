#!/usr/bin/env python3
"""Runs `-t spirv` beside `spirv-opt -O` on each corpus, and prints the figures as Markdown.

It checks that the outputs are valid, keep their interface, compile again and agree with the originals on a Vulkan
driver, and compares instructions, ACO's instructions and CPU time. Each file must have one entry point. Needs the
environment of install-peers.
"""

import argparse
import array
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import runs
from aco import Aco

Instruction = tuple[int, ...]
# One corpus's column of the table.
Figures = dict[str, str]

NAMES, LINES, DECORATIONS = {5, 6}, {8, 317}, {71, 72}
ENTRY_POINT, EXECUTION_MODES, CAPABILITY, FUNCTION, VARIABLE = 15, {16, 331}, 17, 54, 59
WORKGROUP, PRIVATE, SPEC_ID = 4, 6, 1
TYPES, CONSTANTS = range(19, 34), range(41, 53)
# Where the ids are in a vector, a matrix, an image, a sampled image, two kinds of array, a struct and a pointer.
PARTS_OF_TYPE = {op: slice(2, 3) for op in (23, 24, 25, 27, 29)} | {
    28: slice(2, 4),
    30: slice(2, None),
    32: slice(3, 4),
}
LAYOUT = "--scalar-block-layout"
EMPTY_SHADER = "#version 450\nvoid main() {}\n"


def instructions(path: Path) -> Iterator[Instruction]:
    """Each as its opcode and its operands."""
    words, at = array.array("I", path.read_bytes()), 5
    while at < len(words):
        length = words[at] >> 16
        yield (words[at] & 0xFFFF, *words[at + 1 : at + length])
        at += length


def function_instructions(path: Path) -> int:
    opcodes = [instruction[0] for instruction in instructions(path)]
    return sum(opcode not in LINES for opcode in opcodes[opcodes.index(FUNCTION) :])


def interface(path: Path) -> set[Instruction]:
    """All that reflection can see. Shadermill keeps the ids of these, so they compare as they are."""
    module = list(instructions(path))
    module = module[: [instruction[0] for instruction in module].index(FUNCTION)]
    private = {it[2] for it in module if it[0] == VARIABLE and it[3] == PRIVATE}
    ids = {it[2] for it in module if it[0] == VARIABLE and it[3] != WORKGROUP} - private
    ids |= {it[1] for it in module if it[0] == min(DECORATIONS) and it[2] == SPEC_ID}
    found = set()
    for it in reversed(module):
        if it[0] in TYPES and it[1] in ids:
            ids.update(it[PARTS_OF_TYPE.get(it[0], slice(0))])
        elif (it[0] in CONSTANTS or it[0] == VARIABLE) and it[2] in ids:
            ids.add(it[1])
        elif it[0] == ENTRY_POINT:
            it = it[:3] + tuple(word for word in it[3:] if word not in private)
        elif not (it[0] in NAMES | DECORATIONS and it[1] in ids or it[0] in EXECUTION_MODES or it[0] == CAPABILITY):
            continue
        found.add(it)
    return found


def is_valid(path: Path) -> bool:
    command = ["spirv-val", "--target-env", "vulkan1.3", LAYOUT, str(path)]
    return subprocess.run(command, capture_output=True).returncode == 0


def spirv_opt(source: Path, output: Path) -> float:
    return runs.execute(["spirv-opt", "-O", LAYOUT, str(source), "-o", str(output)]).cpu_seconds


def ratio(pairs: list[tuple[int, int]]) -> str:
    if not pairs:
        return "-"
    ours, theirs = (sum(side) for side in zip(*pairs, strict=True))
    return f"{ours / theirs:.3f} / {statistics.median(a / b for a, b in pairs):.3f}"


def report_peer(scratch: Path, names: list[str], options: argparse.Namespace) -> Figures:
    before, peer = scratch / "before", scratch / "peer"
    peer.mkdir()
    (scratch / "source").mkdir()
    (scratch / "source/empty.comp").write_text(EMPTY_SHADER)
    runs.extract(options, scratch / "source", scratch / "empty")
    empty = next((scratch / "empty").iterdir())
    # Starting takes longer than most small shaders do, so it is timed beside each, under the same load.
    theirs = sum(spirv_opt(before / name, peer / name) - spirv_opt(empty, scratch / "empty.spv") for name in names)
    command = runs.compile_command(options, before, scratch / "timed", 1, "--no-cache")
    timings = [
        (runs.execute(command).cpu_seconds, sum(row["cpu_us"] or 0 for row in runs.units(scratch / "timed")) / 1e6)
        for _ in range(3)
    ]
    ours, compiling = sorted(timings)[1]
    done = [name for name in names if (peer / name).exists()]
    pairs = [(function_instructions(scratch / "after" / name), function_instructions(peer / name)) for name in done]
    return {
        "Function instructions, to spirv-opt's": ratio(pairs),
        "Shaders with more than spirv-opt's": str(sum(own > peer for own, peer in pairs)),
        "spirv-opt without its start-ups, s": f"{theirs:.2f}",
        "Shadermill's whole process, s": f"{ours:.3f}",
        "Less CPU": f"{theirs / ours:.0f}x",
        "The same, for the compiler alone": f"{theirs / compiling:.0f}x",
    }


def report_aco(scratch: Path, origins: dict[str, str], options: argparse.Namespace) -> Figures:
    peer = Aco(options.shadermill, "gfx1030", options.timeout, jobs=os.cpu_count() or 1)
    before, after = (peer.compile(scratch / side) for side in ("before", "after"))
    compiled = [name for name, row in after.items() if before[name]["status"] == "ok"]
    counts = {
        name: (int(after[name]["instructions"]), int(before[name]["instructions"]))
        for name in compiled
        if after[name]["status"] == "ok"
    }
    worst = sorted(counts, key=lambda name: counts[name][1] - counts[name][0])[:3]
    notes = [f"{origins[name]}: {after[name]['status']}" for name in compiled if name not in counts]
    notes += [f"{origins[name]}: {counts[name][0]}, from the original {counts[name][1]}" for name in worst]
    runs.note("What ACO does worst with", notes)
    return {
        "ACO's instructions, to those from the original": ratio(list(counts.values())),
        "Shaders that ACO compiles both ways": f"{len(counts):,}",
    }


def report_driver(scratch: Path, origins: dict[str, str], options: argparse.Namespace) -> Figures:
    chosen = [path.name for path in runs.sample(sorted((scratch / "before").iterdir()), options.driver_sample)]
    command = [options.shadermill, "verify", "-t", "spirv", "-o", scratch / "mismatches", *chosen]
    result = subprocess.run(command, cwd=scratch / "before", capture_output=True, text=True)
    if result.returncode not in (0, 1):
        sys.exit(result.stderr)
    *notes, totals = result.stdout.splitlines()
    runs.note("On the driver", [" ".join(origins.get(word, word) for word in note.split(" ")) for note in notes])
    return {"On the driver": totals}


def compare(corpus: Path, scratch: Path, options: argparse.Namespace) -> Figures:
    before, after = scratch / "before", scratch / "after"
    runs.extract(options, corpus, scratch / "all")
    before.mkdir()
    after.mkdir()
    origins = {}
    for index, path in enumerate(sorted((scratch / "all").rglob("*.spv"))):
        origins[f"{index}.spv"] = str(path.relative_to(scratch / "all"))
        path.rename(before / f"{index}.spv")
    runs.execute(runs.compile_command(options, before, scratch / "run", 2, "--emit", "bin"))
    notes = [f"{origins[row['file']]}: {row['message']}" for row in runs.units(scratch / "run") if row["message"]]
    for path in sorted((scratch / "run/code/spirv").glob("*")):
        path.rename(after / f"{path.name.split('.')[0]}.spv")
    names = [name for name in origins if (after / name).exists()]
    runs.execute(runs.compile_command(options, after, scratch / "again", 2))
    faults = {
        "Valid, unless the input is not": [
            name for name in names if not is_valid(after / name) and is_valid(before / name)
        ],
        "Same interface": [name for name in names if interface(before / name) != interface(after / name)],
        "Compiles again": [row["file"] for row in runs.units(scratch / "again") if row["status"] != "ok"],
    }
    figures = {"Shaders": f"{len(origins):,}", "Written": f"{len(names):,}"}
    for check, failed in faults.items():
        figures[check] = f"{len(names) - len(failed):,}"
        notes += [f"{origins[name]}: fails `{check}`" for name in failed]
    runs.note(f"Faults in {corpus.name}", notes)
    if "spirv-opt" not in options.skip:
        figures |= report_peer(scratch, names, options)
    if "aco" not in options.skip:
        figures |= report_aco(scratch, origins, options)
    if "driver" not in options.skip:
        figures |= report_driver(scratch, origins, options)
    return figures


def main() -> None:
    parser = runs.parser(__doc__, has_target=False, has_corpora=True)
    parser.set_defaults(target="spirv")
    parser.add_argument("--driver-sample", type=int, metavar="N", help="run only N of those on the driver")
    parser.add_argument("--skip", action="append", default=[], choices=["spirv-opt", "aco", "driver"])
    parser.add_argument("--timeout", type=int, default=10, help="seconds after which ACO gives a shader up")
    options = parser.parse_args()
    runs.require("spirv-opt", "spirv-val", str(options.shadermill))
    columns = []
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(compare(corpus, Path(scratch), options))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    runs.print_table(["", *(corpus.name for corpus in options.corpus)], rows)


if __name__ == "__main__":
    main()
