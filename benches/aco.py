"""Runs RADV/ACO as a target of Shadermill, and pairs its rows with a run's."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import runs
from runs import Row

# Mesa has no disassembler for these.
UNLISTED = {"gfx600", "gfx700", "gfx1150", "gfx1201"}
# For these RADV puts code into vertex shaders that culls triangles, and Shadermill does not.
CULLING = {"gfx1010", "gfx1030"}
BRANCH = re.compile(r"\s+s_c?branch\w* (\S+)")

Pairs = list[tuple[Row, Row]]


def survey(listing: Iterable[str]) -> Row:
    """Counts the loops of a listing."""
    labels, loops = set(), set()
    for line in listing:
        if label := re.match(r"(\S+):", line):
            labels.add(label[1])
        if (branch := BRANCH.match(line)) and branch[1] in labels:
            loops.add(branch[1])
    return {"loops": len(loops)}


def digests(folder: Path) -> dict[str, str]:
    """Of each .spv file, by its path from the folder."""
    paths = sorted(folder.rglob("*.spv"))
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def copy_distinct(folder: Path, keys: dict[str, str], to: Path) -> None:
    """Copies one file for each digest, under the digest's name."""
    to.mkdir(parents=True, exist_ok=True)
    for key, name in {key: name for name, key in keys.items()}.items():
        (to / f"{key}.spv").write_bytes((folder / name).read_bytes())


@dataclass
class Aco:
    shadermill: Path
    target: str
    # Seconds after which it gives a shader up.
    timeout: int
    # Processes side by side. Times are fair only with one.
    jobs: int = 1
    # Whether the rows get what `survey` finds. The listing comes from a compilation that is not timed.
    surveys: bool = False
    # A folder that keeps the rows from one script to the next, and whether those that are there will do.
    keep: Path | None = None
    reuses: bool = True
    culls: bool = True

    def compile(self, folder: Path) -> dict[str, Row]:
        """A row for each .spv file, by its path from the folder. Equal files are compiled once."""
        return self.compile_some(folder, digests(folder))

    def without_culling(self, folder: Path, rows: dict[str, Row]) -> dict[str, Row]:
        """The rows that `compile` gave, with the vertex shaders compiled to do what Shadermill's do."""
        vertex = {name: key for name, key in digests(folder).items() if rows[name]["stage"] == "vertex"}
        return rows | replace(self, culls=False).compile_some(folder, vertex) if self.target in CULLING else rows

    def compile_some(self, folder: Path, keys: dict[str, str]) -> dict[str, Row]:
        store = self.keep and self.keep / f"{self.target}{'' if self.culls else '-nonggc'}.json"
        known: dict[str, Row] = json.loads(store.read_text()) if store and store.exists() else {}
        if wanted := {name: key for name, key in keys.items() if key not in known or not self.reuses}:
            with tempfile.TemporaryDirectory() as scratch:
                copy_distinct(folder, wanted, Path(scratch) / "in")
                known |= self.run(Path(scratch))
        if store:
            store.parent.mkdir(parents=True, exist_ok=True)
            store.write_text(json.dumps(known))
        return {name: known[key] for name, key in keys.items()}

    def run(self, scratch: Path) -> dict[str, Row]:
        is_listed = self.surveys and self.target not in UNLISTED
        command = [str(self.shadermill), "compile", ".", "-t", f"radv-{self.target}", "-o", "../run"]
        command += ["-j", str(self.jobs), "--timeout", str(self.timeout), *["--emit", "asm"] * is_listed]
        environment = os.environ | ({} if self.culls else {"RADV_DEBUG": "nonggc"})
        result = subprocess.run(command, cwd=scratch / "in", env=environment, capture_output=True, text=True)
        if result.returncode not in (0, 1):
            sys.exit(result.stderr)
        rows = {row["file"].removesuffix(".spv"): row for row in runs.units(scratch / "run")}
        for listing in (scratch / "run/code").rglob("*.s"):
            rows[listing.name.partition(".")[0]] |= survey(listing.read_text().splitlines())
        return rows


def pair_up(ours: list[Row], theirs: dict[str, Row]) -> tuple[Pairs, list[str]]:
    """The shaders that both compile at the same wave size, and a line for each of the others."""
    pairs, others = [], []
    entry_points = Counter(row["file"] for row in ours)
    for row in sorted(ours, key=lambda row: str(row["file"])):
        peer = theirs.get(row["file"], {"status": "not run", "message": ""})
        if entry_points[row["file"]] > 1:
            others.append(f"{row['file']}: it has several entry points")
        elif reason := why_not_comparable(row, peer):
            others.append(f"{row['file']}: {reason}")
        else:
            pairs.append((row, peer))
    return pairs, others


def why_not_comparable(ours: Row, aco: Row) -> str | None:
    for name, row in ("Shadermill", ours), ("ACO", aco):
        if row["status"] != "ok":
            return f"{name}: {row['status']}: {row['message']}"
    if ours["wave_size"] != aco["wave_size"]:
        return f"wave{ours['wave_size']} against ACO's wave{aco['wave_size']}"
    return None
