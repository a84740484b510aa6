"""Starts shadermill and reads its runs, for the scripts beside this one."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet

Row = dict[str, Any]

NOTES_SHOWN = 20


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float


def parser(description: str | None, has_target: bool = True, has_corpora: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    default = Path(__file__).resolve().parent.parent / "target/release/shadermill"
    parser.add_argument(
        "--shadermill", type=os.path.abspath, default=default, help="default: target/release/shadermill"
    )
    if has_target:
        parser.add_argument("-t", "--target", default="gfx1030", help="default: gfx1030")
    if has_corpora:
        parser.add_argument("corpus", type=Path, nargs="+", help="a folder of shaders in any form Shadermill reads")
        parser.add_argument("--sample", type=int, metavar="N", help="only N shaders of each corpus, by a fixed seed")
    return parser


def require(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            sys.exit(f"cannot find {program}; see docs/performance.md")


def compile_command(options: argparse.Namespace, corpus: Path, run: Path, jobs: int, *more: str) -> list[str]:
    arguments = [corpus, "--root", corpus, "-t", options.target, "-o", run, "--force", "-j", jobs, *more]
    return [str(part) for part in [options.shadermill, "compile", *arguments]]


def execute(*commands: list[str]) -> Cost:
    """Runs the commands side by side. Units may fail, but a command that can do nothing ends the script."""
    started, cpu_seconds = time.perf_counter(), 0.0
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) for command in commands]
    for command, process in zip(commands, processes, strict=True):
        errors = process.stderr.read().decode() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            sys.exit(f"{' '.join(command)} failed:\n{errors}")
        cpu_seconds += usage.ru_utime + usage.ru_stime
    return Cost(cpu_seconds, time.perf_counter() - started)


def execute_with_peak(command: list[str]) -> tuple[Cost, int]:
    """Also gives its largest resident size, in bytes. Needs GNU time."""
    # A process's peak includes its parent's at the fork, so the parent must be smaller than Python is.
    with tempfile.NamedTemporaryFile("r") as peak:
        cost = execute(["time", "-q", "-f", "%M", "-o", peak.name, *command])
        return cost, int(peak.read()) << 10


def units(run: Path) -> list[Row]:
    rows: list[Row] = pyarrow.parquet.read_table(run / "units").to_pylist()
    return rows


def extract(options: argparse.Namespace, corpus: Path, folder: Path) -> list[str]:
    """Writes a corpus or its `--sample` as SPIR-V, and gives a line for each shader that it could not."""
    command = [options.shadermill, "extract", corpus, "--root", corpus, "-o", folder]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        sys.exit(result.stderr)
    paths = sorted(folder.rglob("*.spv"))
    for path in set(paths) - set(sample(paths, getattr(options, "sample", None))):
        path.unlink()
    return result.stderr.splitlines()


def sample(paths: list[Path], count: int | None) -> list[Path]:
    return paths if count is None or count >= len(paths) else random.Random(0).sample(paths, count)


def print_table(titles: list[str], rows: list[list[str]], texts: int = 1) -> None:
    """Prints Markdown, if there are rows. The first `texts` columns stand to the left."""
    if rows:
        rule = "|" + "---|" * texts + "---:|" * (len(titles) - texts)
        title, *lines = (f"| {' | '.join(cells)} |" for cells in [titles, *rows])
        print(title, rule, *lines, "", sep="\n", flush=True)


def note(title: str, lines: list[str]) -> None:
    """What goes with a table and is no part of it, on stderr."""
    if lines:
        rest = [f"and {len(lines) - NOTES_SHOWN} more"] if len(lines) > NOTES_SHOWN else []
        print(f"{title}:", *(f"- {line}" for line in lines[:NOTES_SHOWN] + rest), sep="\n", file=sys.stderr)
