#!/usr/bin/env python3
"""Compiles a million distinct small shaders in one run, and a tenth of them, and prints time and memory as Markdown.

It makes the corpus, which takes 4 GB and a million inodes. That is in memory by default: on a disk, the kernel may
keep a tenth of the files in its cache and not all, and the times would compare only that. Needs GNU time and prlimit.
"""

import json
import os
import struct
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import pyarrow.parquet
import runs

FILES_PER_FOLDER = 1000
# Each shader has another number in the place of this one.
MARK = 0x5EED5EED
SOURCES = {
    "scale.comp": """layout(local_size_x = 64) in; layout(binding = 0) buffer B { uint b[]; };
        void main() { for (uint i = 0; i < b[0]; i++) b[gl_GlobalInvocationID.x + i] ^= MARK; }""",
    "tint.frag": """layout(location = 0) in vec2 uv; layout(location = 0) out vec4 color;
        layout(binding = 0) uniform sampler2D image;
        void main() { color = texture(image, uv) * (floatBitsToUint(uv.x) ^ MARK); }""",
    "move.vert": """layout(location = 0) in uvec4 position; layout(binding = 0) uniform U { mat4 view; };
        void main() { gl_Position = view * vec4(position ^ MARK); }""",
}


def make_corpus(options: Namespace, scratch: Path) -> Path:
    """Ten folders of equal size."""
    (scratch / "sources").mkdir()
    for name, text in SOURCES.items():
        (scratch / "sources" / name).write_text("#version 450\n" + text.replace("MARK", f"{MARK}u"))
    if failures := runs.extract(options, scratch / "sources", scratch / "templates"):
        sys.exit("\n".join(failures))
    templates = [(path.name, path.read_bytes()) for path in sorted((scratch / "templates").iterdir())]
    for unit in range(options.units):
        tenth, place = divmod(unit, options.units // 10)
        folder = scratch / f"corpus/studio-{tenth}/game-{place // FILES_PER_FOLDER:04}"
        if place % FILES_PER_FOLDER == 0:
            folder.mkdir(parents=True)
        name, module = templates[unit % len(templates)]
        distinct = module.replace(struct.pack("<I", MARK), struct.pack("<I", 1000 + unit))
        (folder / f"material-{unit:08}-{name}").write_bytes(distinct)
    return scratch / "corpus"


def measure(options: Namespace, corpus: Path, scratch: Path, limit: list[str], flags: list[str]) -> list[str]:
    run = scratch / "run"
    command = runs.compile_command(options, corpus, run, options.jobs, *flags)
    cost, peak = runs.execute_with_peak([*limit, *command])
    manifest = json.loads((run / "run.json").read_text())
    distinct = len(pyarrow.parquet.read_table(run / "units", columns=["code_hash"])["code_hash"].unique())
    if not distinct == manifest["units"] == manifest["units_ok"]:
        sys.exit(f"of {manifest['units']} units, {manifest['units_ok']} compiled and {distinct} are distinct")
    times = [f"{cost.wall_seconds:.1f}", f"{cost.cpu_seconds:.1f}", f"{cost.cpu_seconds * 1e6 / distinct:.1f}"]
    return [f"{distinct:,}", f"{manifest['units_reused']:,}", *times, f"{peak / 1e6:.0f}"]


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("--units", type=lambda text: max(10, int(text) // 10 * 10), default=1_000_000, metavar="N")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count(), metavar="N")
    parser.add_argument("--cap", type=int, default=500, metavar="MB", help="of writable memory, in the last row")
    parser.add_argument("--scratch", type=Path, metavar="DIR", default="/dev/shm", help="default: /dev/shm")
    options = parser.parse_args()
    runs.require("time", "prlimit")
    rows = []
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        scratch = Path(folder)
        os.environ["SHADERMILL_CACHE_DIR"] = str(scratch / "first-cache")
        whole = make_corpus(options, scratch)
        # Writing the corpus back would slow the first run down.
        subprocess.run(["sync", "--file-system", folder], check=True)
        for corpus in (whole / "studio-0", whole):
            os.environ["SHADERMILL_CACHE_DIR"] = str(scratch / f"cache-{corpus.name}")
            for name, flags in (("`--no-cache`", ["--no-cache"]), ("Empty cache", []), ("Full cache", [])):
                rows.append([name, *measure(options, corpus, scratch, [], flags)])
        limit = ["prlimit", f"--data={options.cap * 1_000_000}"]
        rows.append(
            [f"`--no-cache`, capped at {options.cap} MB", *measure(options, whole, scratch, limit, ["--no-cache"])]
        )
    runs.print_table(["", "Units", "Reused", "Seconds", "CPU seconds", "CPU µs a unit", "Peak MB"], rows)


if __name__ == "__main__":
    main()
