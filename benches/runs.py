"""Starts shadermill and reads its runs, for the scripts beside this one."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet

Row = dict[str, Any]


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float


def parser(description: str | None, has_target: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    default = Path(__file__).resolve().parent.parent / "target/release/shadermill"
    parser.add_argument(
        "--shadermill", type=os.path.abspath, default=default, help="default: target/release/shadermill"
    )
    if has_target:
        parser.add_argument("-t", "--target", default="gfx1030", help="default: gfx1030")
    return parser


def require(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            sys.exit(f"cannot find {program}; see docs/benchmarks.md")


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


def units(run: Path) -> list[Row]:
    rows: list[Row] = pyarrow.parquet.read_table(run / "units").to_pylist()
    return rows


def extract(options: argparse.Namespace, corpus: Path, folder: Path) -> list[str]:
    """Writes a corpus as SPIR-V, and gives a line for each shader that it could not."""
    command = [options.shadermill, "extract", corpus, "--root", corpus, "-o", folder]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        sys.exit(result.stderr)
    return result.stderr.splitlines()


def why_not_comparable(ours: Row, aco: Row) -> str | None:
    if ours["status"] != "ok":
        return f"Shadermill: {ours['status']}: {ours['message']}"
    if aco["status"] != "ok":
        return f"ACO: {aco['status']}"
    if ours["wave_size"] != int(aco["wave_size"]):
        return f"wave{ours['wave_size']} against ACO's wave{aco['wave_size']}"
    return None
