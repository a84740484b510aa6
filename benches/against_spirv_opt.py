#!/usr/bin/env python3
"""Runs `-t spirv` beside `spirv-opt -O` on each corpus, and prints the figures as Markdown.

It checks that the outputs are valid, keep their interface, compile again and agree with the originals on a Vulkan
driver, and compares instructions, ACO's instructions and CPU time. Needs the environment of install-peers.
"""

import argparse
import array
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import runs
from against_aco import print_list, run_aco

Instruction = tuple[int, ...]

NAMES, LINES, DECORATIONS = {5, 6}, {8, 317}, {71, 72}
ENTRY_POINT, EXECUTION_MODES, CAPABILITY, FUNCTION, VARIABLE = 15, {16, 331}, 17, 54, 59
PRIVATE, SPEC_ID = 6, 1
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
    ids = {it[2] for it in module if it[0] == VARIABLE} - private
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


def extract(source: Path, folder: Path, options: argparse.Namespace) -> list[Path]:
    command = [options.shadermill, "extract", source, "--root", source if source.is_dir() else source.parent]
    runs.execute([str(part) for part in [*command, "-o", folder]])
    return sorted(folder.rglob("*.spv"))


def sample(paths: list[Path], count: int | None) -> list[Path]:
    return random.Random(0).sample(paths, min(len(paths), len(paths) if count is None else count))


def ratio(pairs: list[tuple[int, int]]) -> str:
    ours, theirs = (sum(side) for side in zip(*pairs, strict=True))
    median, more = statistics.median(a / b for a, b in pairs), sum(a > b for a, b in pairs)
    return f"{ours:,} / {theirs:,} = {ours / theirs:.3f}; median {median:.3f}; more in {more} of {len(pairs)}"


def report_peer(scratch: Path, names: list[str], options: argparse.Namespace) -> None:
    before, peer = scratch / "before", scratch / "peer"
    peer.mkdir()
    (scratch / "empty.comp").write_text(EMPTY_SHADER)
    empty = extract(scratch / "empty.comp", scratch / "empty", options)[0]
    start_up = statistics.median(spirv_opt(empty, scratch / "empty.spv") for _ in range(15))
    theirs = sum(spirv_opt(before / name, peer / name) - start_up for name in names)
    command = runs.compile_command(options, before, scratch / "timed", 1, "--no-cache")
    timings = [
        (runs.execute(command).cpu_seconds, sum(row["cpu_us"] or 0 for row in runs.units(scratch / "timed")) / 1e6)
        for _ in range(3)
    ]
    ours, compiling = sorted(timings)[1]
    done = [name for name in names if (peer / name).exists()]
    pairs = [(function_instructions(scratch / "after" / name), function_instructions(peer / name)) for name in done]
    print(f"| Function instructions, against spirv-opt | {ratio(pairs)} |")
    print(f"| CPU of spirv-opt, less {start_up * 1e3:.1f} ms for each start | {theirs:.3f} s |")
    print(f"| CPU of Shadermill's whole process | {ours:.3f} s: {theirs / ours:.1f}x less |")
    print(f"| ... in the compiler alone | {compiling:.3f} s: {theirs / compiling:.1f}x less |", flush=True)


def report_aco(scratch: Path, origins: dict[str, str], options: argparse.Namespace) -> list[str]:
    settings = argparse.Namespace(target="gfx1030", family=None, aco_repeats=1, timeout=options.timeout)
    before, after = (run_aco(scratch / side, settings) for side in ("before", "after"))
    compiled = [name for name, row in after.items() if before[name]["status"] == "ok"]
    counts = {
        name: (int(after[name]["instructions"]), int(before[name]["instructions"]))
        for name in compiled
        if after[name]["status"] == "ok"
    }
    print(f"| ACO's instructions, against those from the original | {ratio(list(counts.values()))} |", flush=True)
    worst = sorted(counts, key=lambda name: counts[name][1] - counts[name][0])[:3]
    notes = [f"{origins[name]}: ACO: {after[name]['status']}" for name in compiled if name not in counts]
    return notes + [
        f"{origins[name]}: ACO makes {counts[name][0]}, from the original {counts[name][1]}" for name in worst
    ]


def report_driver(scratch: Path, origins: dict[str, str], options: argparse.Namespace) -> list[str]:
    chosen = [path.name for path in sample(sorted((scratch / "before").iterdir()), options.driver_sample)]
    command = [options.shadermill, "verify", "-t", "spirv", "-o", scratch / "mismatches", *chosen]
    result = subprocess.run(command, cwd=scratch / "before", capture_output=True, text=True)
    if result.returncode not in (0, 1):
        sys.exit(result.stderr)
    *notes, totals = result.stdout.splitlines()
    print(f"| On the driver | {totals} |")
    return [" ".join(origins.get(word, word) for word in note.split(" ")) for note in notes]


def compare(corpus: Path, scratch: Path, options: argparse.Namespace) -> None:
    before, after, paths = scratch / "before", scratch / "after", extract(corpus, scratch / "all", options)
    before.mkdir()
    after.mkdir()
    origins = {}
    for index, path in enumerate(sample(paths, options.sample)):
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
    print(
        f"\n## {corpus}\n\n| {len(origins):,} of {len(paths):,} shaders | |\n|---|---:|\n| Written | {len(names):,} |"
    )
    for check, failed in faults.items():
        print(f"| {check} | {len(names) - len(failed):,} |", flush=True)
        notes += [f"{origins[name]}: fails `{check}`" for name in failed]
    if "spirv-opt" not in options.skip:
        report_peer(scratch, names, options)
    if "aco" not in options.skip:
        notes += report_aco(scratch, origins, options)
    if "driver" not in options.skip:
        notes += report_driver(scratch, origins, options)
    print_list("Notes", notes, 40)


def main() -> None:
    parser = runs.parser(__doc__, has_target=False)
    parser.set_defaults(target="spirv")
    parser.add_argument("corpus", type=Path, nargs="+", help="a folder of shaders, each with one entry point")
    parser.add_argument("--sample", type=int, metavar="N", help="take only N shaders of each corpus, by a fixed seed")
    parser.add_argument("--driver-sample", type=int, metavar="N", help="run only N of those on the driver")
    parser.add_argument("--skip", action="append", default=[], choices=["spirv-opt", "aco", "driver"])
    parser.add_argument("--timeout", type=int, default=10, help="CPU seconds after which ACO gives a shader up")
    options = parser.parse_args()
    runs.require("spirv-opt", "spirv-val", "aco-stats", str(options.shadermill))
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            compare(corpus, Path(scratch), options)


if __name__ == "__main__":
    main()
