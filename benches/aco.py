"""Runs RADV/ACO through aco-stats, and pairs its rows with a run's."""

import csv
import hashlib
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from runs import Row

FAMILIES = {
    "gfx600": "tahiti",
    "gfx700": "bonaire",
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
    useful, labels, loops = 0, set(), set()
    for line in listing:
        useful += bool(INSTRUCTION.match(line) and not NO_WORK.match(line))
        if label := re.match(r"(\S+):", line):
            labels.add(label[1])
        if (branch := BRANCH.match(line)) and branch[1] in labels:
            loops.add(branch[1])
    return {"useful": useful, "loops": len(loops)}


@dataclass
class Aco:
    target: str
    # CPU seconds after which it gives a shader up.
    timeout: int
    repeats: int = 1
    # Processes side by side. Times are fair only with one.
    jobs: int = 1
    # Whether the rows get what `survey` finds. The listing comes from a compilation that is not timed.
    surveys: bool = False
    # A folder that keeps the rows from one script to the next, and whether those that are there will do.
    keep: Path | None = None
    reuses: bool = True

    def compile(self, folder: Path) -> dict[str, Row]:
        """A row for each .spv file, by its path from the folder. Equal files are compiled once."""
        digests = {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(folder.rglob("*.spv"))}
        store = self.keep and self.keep / f"{self.target}.json"
        known: dict[str, Row] = json.loads(store.read_text()) if store and store.exists() else {}
        wanted = list({key: path for path, key in digests.items() if key not in known or not self.reuses}.values())
        with ThreadPoolExecutor(self.jobs) as pool:
            for rows in pool.map(self.run, [wanted[job :: self.jobs] for job in range(self.jobs)]):
                known |= {digests[Path(row.pop("path"))]: row for row in rows}
        if store:
            store.parent.mkdir(parents=True, exist_ok=True)
            store.write_text(json.dumps(known))
        return {str(path.relative_to(folder)): known[key] for path, key in digests.items()}

    def run(self, paths: list[Path]) -> list[Row]:
        is_listed = self.surveys and self.target not in UNLISTED
        command = ["aco-stats", "-f", FAMILIES[self.target], "-r", str(self.repeats), "-t", str(self.timeout)]
        command += ["-d", "Assembly"] if is_listed else []
        result = subprocess.run(command, input="".join(f"{path}\n" for path in paths), capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(f"aco-stats failed:\n{result.stderr}")
        header, *shaders = re.split(r'\n(?=")', result.stdout)
        rows = []
        for shader in shaders:
            figures, *listing = shader.splitlines()
            rows.append(next(csv.DictReader([header, figures])) | (survey(listing) if is_listed else {}))
        return rows


def pair_up(ours: list[Row], theirs: dict[str, Row]) -> tuple[Pairs, list[str]]:
    """The shaders that both compile at the same wave size, and a line for each of the others."""
    pairs, others = [], []
    entry_points = Counter(row["file"] for row in ours)
    for row in sorted(ours, key=lambda row: str(row["file"])):
        peer = theirs.get(row["file"], {"status": "not run"})
        if entry_points[row["file"]] > 1:
            others.append(f"{row['file']}: aco-stats compiles only the first of its entry points")
        elif reason := why_not_comparable(row, peer):
            others.append(f"{row['file']}: {reason}")
        else:
            pairs.append((row, peer))
    return pairs, others


def why_not_comparable(ours: Row, aco: Row) -> str | None:
    if ours["status"] != "ok":
        return f"Shadermill: {ours['status']}: {ours['message']}"
    if aco["status"] != "ok":
        return f"ACO: {aco['status']}"
    if ours["wave_size"] != int(aco["wave_size"]):
        return f"wave{ours['wave_size']} against ACO's wave{aco['wave_size']}"
    return None
