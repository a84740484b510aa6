#!/usr/bin/env python3
"""Checks that the SPIR-V which Shadermill writes for each corpus can be shipped, and prints the counts as Markdown.

Each `ok` output of `-t spirv` must pass spirv-val and further_rules.py, and `opt` must write a module for each input
that spirv-val accepts. It exits with 1 if not. Equal modules count once. Needs the environment of install-peers.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import further_rules
import runs

# With the rules relaxed that a feature of the device relaxes.
SPIRV_VAL = [
    "spirv-val",
    *("--target-env", "vulkan1.4"),
    "--scalar-block-layout",
    "--workgroup-scalar-block-layout",
    "--allow-offset-texture-operand",
    "--allow-vulkan-32-bit-bitwise",
]
REFUSALS = ["unsupported", "limit", "internal"]
FAULTS = [
    "Outputs that spirv-val refuses",
    "Outputs that break a further rule",
    "Valid inputs called invalid",
    "Valid inputs that `opt` writes nothing for",
]
COUNTS = [
    "Modules",
    "Valid inputs",
    "`ok` outputs",
    "Invalid inputs `ok`",
    "Invalid inputs refused",
    "Valid inputs passed through",
    *(f"Valid inputs refused as {status}" for status in REFUSALS),
]
# A row of the table, and what to say of one module that counts in it.
Finding = tuple[str, str]


@dataclass
class Case:
    shadermill: str
    source: Path
    rows: list[runs.Row]
    outputs: list[Path]


def complaint(path: Path) -> str:
    """What spirv-val says first of a module, or nothing if it is valid."""
    result = subprocess.run([*SPIRV_VAL, path], capture_output=True, text=True, errors="replace")
    return (result.stderr or result.stdout or "it fails").splitlines()[0] if result.returncode else ""


def check_output(path: Path, source: Path, is_valid: bool) -> list[Finding]:
    if fault := complaint(path):
        return [(FAULTS[0], fault)]
    # What has been passed through is no worse than it was.
    if path.read_bytes() == source.read_bytes():
        return []
    return [(FAULTS[1], fault) for fault in further_rules.faults(path, source if is_valid else None)[:1]]


def check(case: Case) -> list[Finding]:
    is_valid = not complaint(case.source)
    found = [("Modules", ""), *[("`ok` outputs", "")] * len(case.outputs)]
    for path in case.outputs:
        found += check_output(path, case.source, is_valid)
    refused = [row for row in case.rows if row["status"] != "ok"]
    if not is_valid:
        return [*found, ("Invalid inputs refused", refused[0]["message"]) if refused else ("Invalid inputs `ok`", "")]
    found.append(("Valid inputs", ""))
    for row in refused[:1]:
        title = FAULTS[2] if row["status"] == "invalid" else f"Valid inputs refused as {row['status']}"
        found.append((title, row["message"]))
    written = case.source.with_suffix(".opt")
    result = subprocess.run([case.shadermill, "opt", case.source, "-o", written], capture_output=True, text=True)
    if result.returncode or not written.exists():
        found.append((FAULTS[3], result.stderr.strip()))
    elif result.stderr and written.read_bytes() == case.source.read_bytes():
        found.append(("Valid inputs passed through", result.stderr.strip()))
    elif all(written.read_bytes() != path.read_bytes() for path in case.outputs):
        found += check_output(written, case.source, is_valid)
    return found


def survey(corpus: Path, scratch: Path, options: argparse.Namespace) -> dict[str, list[str]]:
    """For each row of the table, a note on each module that counts in it."""
    runs.extract(options, corpus, scratch / "all")
    modules = {path.read_bytes(): path for path in sorted((scratch / "all").rglob("*.spv"))}
    if not modules:
        sys.exit(f"{corpus} has no shader")
    (scratch / "in").mkdir()
    cases = {}
    for index, module in enumerate(modules):
        source = scratch / f"in/{index}.spv"
        source.write_bytes(module)
        cases[source.name] = Case(str(options.shadermill), source, [], [])
    runs.execute(runs.compile_command(options, scratch / "in", scratch / "run", options.jobs, "--emit", "bin"))
    for row in runs.units(scratch / "run"):
        cases[row["file"]].rows.append(row)
    for path in sorted((scratch / "run").glob("code/spirv/*")):
        cases[f"{path.name.split('.')[0]}.spv"].outputs.append(path)
    notes = defaultdict(list)
    with ProcessPoolExecutor(options.jobs) as pool:
        for origin, findings in zip(modules.values(), pool.map(check, cases.values(), chunksize=16), strict=True):
            for title, note in findings:
                notes[title].append(note and f"{origin.relative_to(scratch / 'all')}: {note}")
    return notes


def main() -> None:
    parser = runs.parser(__doc__, has_target=False, has_corpora=True)
    parser.add_argument("-j", "--jobs", type=int, default=2, help="default: 2")
    parser.set_defaults(target="spirv")
    options = parser.parse_args()
    runs.require("spirv-val", "spirv-dis", str(options.shadermill))
    columns = []
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(survey(corpus, Path(scratch), options))
        for title, notes in columns[-1].items():
            runs.note(f"{title}, in {corpus.name}", [note for note in notes if note])
    rows = [[title, *(f"{len(column[title]):,}" for column in columns)] for title in COUNTS + FAULTS]
    runs.print_table(["", *(corpus.name for corpus in options.corpus)], rows)
    sys.exit(1 if any(column[title] for column in columns for title in FAULTS) else 0)


if __name__ == "__main__":
    main()
