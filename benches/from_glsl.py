#!/usr/bin/env python3
"""Times `compile` on a folder of GLSL with an empty cache, a full one, and glslang's output alone, as Markdown.

The CPU time includes glslang's helper processes. The cache is a new one, unless --cache names an empty folder to fill.
"""

import os
import tempfile
from pathlib import Path

import runs


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of GLSL or .shader_test files")
    parser.add_argument("--cache", type=Path, metavar="DIR")
    options = parser.parse_args()
    cases = [
        ("Cold: an empty cache", []),
        # This flag makes another key for the results, and changes nothing in machine code.
        ("Other options: glslang's output is cached", ["--strip"]),
        ("The same options: the results are cached", []),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHADERMILL_CACHE_DIR"] = str(options.cache or Path(scratch, "cache"))
        for index, (name, flags) in enumerate(cases):
            run = Path(scratch, str(index))
            cost = runs.execute(runs.compile_command(options, options.corpus, run, os.cpu_count() or 1, *flags))
            units, reused = len(runs.units(run)), sum(bool(row["reused"]) for row in runs.units(run))
            times = [f"{cost.cpu_seconds:.2f}", f"{cost.wall_seconds:.2f}", f"{cost.cpu_seconds * 1e3 / units:.3f}"]
            rows.append([name, f"{units:,}", f"{reused:,}", *times])
    runs.print_table([options.corpus.name, "Units", "Reused", "CPU seconds", "On the clock", "CPU ms a unit"], rows)


if __name__ == "__main__":
    main()
