#!/usr/bin/env python3
"""Compares Shadermill's code with RADV/ACO's, for each corpus and AMD target, and prints the ratios as Markdown.

Both get the same SPIR-V files, and only shaders that both compile at the same wave size are compared. Needs the
environment of install-peers.
"""

import argparse
import csv
import hashlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import runs
from runs import Row

FAMILIES = {
    "gfx600": "tahiti",
    "gfx700": "hawaii",
    "gfx803": "polaris10",
    "gfx900": "vega10",
    "gfx1010": "navi10",
    "gfx1030": "navi21",
    "gfx1100": "navi31",
}
# Mesa has no disassembler for these.
UNLISTED = {"gfx600", "gfx700"}
INSTRUCTION = re.compile(r"\s+(s_|v_|ds_|t?buffer_|image_|exp |global_|scratch_|flat_|lds_)(?!code_end)")
NO_WORK = re.compile(r"\s+s_(waitcnt|nop|clause|setprio|inst_prefetch|set_inst_prefetch|delay_alu|sendmsg .*DEALLOC)")
BRANCH = re.compile(r"\s+s_c?branch\w* (\S+)")
Pairs = list[tuple[Row, Row]]


def survey(listing: Iterable[str]) -> Row:
    """The instructions of a listing that are no waits, nops or hints, and its loops."""
    work, labels, loops = 0, set(), set()
    for line in listing:
        work += bool(INSTRUCTION.match(line) and not NO_WORK.match(line))
        if label := re.match(r"(\S+):", line):
            labels.add(label[1])
        if (branch := BRANCH.match(line)) and branch[1] in labels:
            loops.add(branch[1])
    return {"work": work, "loops": len(loops)}


def run_aco(files: dict[str, Path], target: str, options: argparse.Namespace) -> dict[str, Row]:
    """ACO's figures for each file, by its hash."""
    cache = options.keep / f"{target}.json"
    known: dict[str, Row] = json.loads(cache.read_text()) if cache.exists() else {}
    wanted = {str(path): digest for digest, path in files.items() if digest not in known}
    command = ["aco-stats", "-f", FAMILIES[target], "-t", str(options.timeout)]
    command += [] if target in UNLISTED else ["-d", "Assembly"]
    result = subprocess.run(command, input="".join(f"{path}\n" for path in wanted), capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"aco-stats failed:\n{result.stderr}")
    header, *shaders = re.split(r'\n(?=")', result.stdout)
    for shader in shaders:
        figures, *listing = shader.splitlines()
        row = next(csv.DictReader([header, figures]))
        known[wanted[row.pop("path")]] = row | ({} if target in UNLISTED else survey(listing))
    cache.write_text(json.dumps(known))
    return known


def ratios(pairs: Pairs, measure: str) -> str:
    values = [(int(ours[measure]), int(theirs[measure])) for ours, theirs in pairs if measure in theirs]
    if not values:
        return "-"
    total = sum(ours for ours, _ in values) / sum(theirs for _, theirs in values)
    return f"{total:.3f} / {statistics.geometric_mean(ours / theirs for ours, theirs in values):.3f}"


def table_row(name: str, target: str, pairs: Pairs) -> str:
    def sums(measure: str) -> list[int]:
        return [sum(int(row[measure]) for row in side) for side in zip(*pairs, strict=True)]

    alike = [(ours, theirs) for ours, theirs in pairs if ours["loops"] == theirs.get("loops")]
    cells = [name, target, f"{len(pairs):,}", ratios(pairs, "instructions"), ratios(pairs, "work")]
    cells.append(f"{ratios(alike, 'work')} of {len(alike):,}" if alike else "-")
    cells.append(" / ".join(f"{vgprs / len(pairs):.1f}" for vgprs in sums("vgprs")))
    cells += [" / ".join(map(str, sums(measure))) for measure in ("spilled_sgprs", "spilled_vgprs")]
    return f"| {' | '.join(cells)} |"


def compare(corpus: Path, scratch: Path, options: argparse.Namespace) -> list[str]:
    """Prints the rows of one corpus, and gives a line for each shader that was left out."""
    spirv = scratch / "spirv"
    left_out = runs.extract(options, corpus, spirv)
    # Equal files are compiled once, and count as often as they occur.
    files: dict[str, Path] = {}
    names = defaultdict(list)
    for path in sorted(spirv.rglob("*.spv")):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        names[digest].append(path.relative_to(spirv))
        if files.setdefault(digest, path) != path:
            path.unlink()
    digests = {str(path.relative_to(spirv)): digest for digest, path in files.items()}
    for target in options.target.split(","):
        theirs, run = run_aco(files, target, options), scratch / "run"
        one_target = argparse.Namespace(**vars(options) | {"target": target})
        runs.execute(runs.compile_command(one_target, spirv, run, 2, "--emit", "asm"))
        groups: dict[str, Pairs] = defaultdict(list)
        for row in runs.units(run):
            digest = digests[row["file"]]
            if reason := runs.why_not_comparable(row, theirs[digest]):
                left_out.append(f"{target}: {row['file']}: {reason}")
                continue
            listing = run / "code" / target / f"{row['file']}.{row['entry']}.{row['stage']}.s"
            row |= survey(listing.read_text().splitlines())
            for name in names[digest]:
                groups[options.apart if options.apart in name.parts else corpus.name].append((row, theirs[digest]))
        for group, pairs in sorted(groups.items()):
            print(table_row(group, target, pairs), flush=True)
    return left_out


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, nargs="+", help="a folder of shaders in any form that Shadermill reads")
    parser.add_argument("--apart", default="skia", help="a subfolder to give a row of its own; default: skia")
    parser.add_argument("--timeout", type=int, default=30, help="CPU seconds after which ACO gives a shader up")
    parser.add_argument("--keep", type=Path, help="a folder that keeps ACO's figures for the next run")
    options = parser.parse_args()
    print("| Corpus | Target | Shaders | Instructions | Without waits, nops and hints", end=" ")
    print("| ... where as many loops remain | VGPRs | Spilled SGPRs | Spilled VGPRs |")
    print("|---|---|" + "---:|" * 7)
    left_out = []
    with tempfile.TemporaryDirectory() as scratch:
        options.keep = options.keep or Path(scratch)
        options.keep.mkdir(parents=True, exist_ok=True)
        for index, corpus in enumerate(options.corpus):
            left_out += compare(corpus, Path(scratch) / str(index), options)
    print("\nRatios are of totals / geometric means. Registers and spills are Shadermill's / ACO's.")
    print("\nNot compared:\n" if left_out else "", *(f"- {line}" for line in left_out), sep="\n")


if __name__ == "__main__":
    main()
