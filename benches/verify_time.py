#!/usr/bin/env python3
"""Times `verify` at its default effort on each corpus, and prints Markdown with the share of instructions run."""

import re
import resource
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import runs


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(options: Namespace, corpus: Path, scratch: Path) -> list[str]:
    runs.extract(options, corpus, scratch / "spirv")
    started = children_seconds()
    command = [options.shadermill, "verify", "spirv", "-t", options.target, "-j", "1"]
    result = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
    seconds = children_seconds() - started
    found = re.search(r"\(([\d.]+%)\)\n(\d+) passed, 0 failed, (\d+) skipped", result.stdout)
    if result.returncode != 0 or not found:
        sys.exit(result.stdout + result.stderr)
    share, passed, skipped = found.groups()
    return [corpus.name, passed, skipped, share, f"{seconds * 1e3 / (int(passed) + int(skipped)):.1f}"]


def main() -> None:
    options = runs.parser(__doc__, has_corpora=True).parse_args()
    rows = []
    for corpus in options.corpus:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(options, corpus, Path(scratch)))
    runs.print_table(["Corpus", "Passed", "Skipped", "Instructions executed", "CPU ms a shader"], rows)


if __name__ == "__main__":
    main()
