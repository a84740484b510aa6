#!/usr/bin/env python3
"""Spreads one `shadermill compile` over an existing Dask cluster, and gathers one run.

    shadermill_dask.py tcp://scheduler:8786 -o run -- /data/shaders --root /data/shaders -t gfx1030

What follows `--` goes to `shadermill compile` on the workers. Each needs the program and the inputs at the same paths.
A shard's output comes back through Dask, so they need no shared disk to write to.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import Client, Future, as_completed, get_worker

# The workers need not have this file.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

Manifest = dict[str, Any]

MANIFEST = "run.json"
MARKER = "INCOMPLETE"
# By these keys `shadermill` knows the folder for an incomplete run.
GATHERING = {"progress": "The shards are being gathered, or that was interrupted.", "shard": None, "parts": None}
BLANK_CHECKSUM = "00000000"


class RunError(Exception):
    """The run cannot be completed."""


@dataclass(frozen=True)
class Job:
    # Those of `shadermill compile`, without -o and --shard.
    arguments: Sequence[str]
    # By default four for each thread of the cluster.
    shards: int | None = None
    program: str = "shadermill"
    # The working directory on the workers; by default their own.
    directory: str | None = None
    # How often a shard is tried again after it has failed. Dask itself repeats those whose worker is lost.
    retries: int = 2


@dataclass(frozen=True)
class Shard:
    exit_code: int
    messages: str
    # Its folder, as a zip archive.
    archive: bytes


def compile_shard(job: Job, index: int, count: int) -> Shard:
    """Runs on a worker."""
    # Dask runs one task on each of a worker's threads.
    has_jobs = any(argument.startswith(("-j", "--jobs")) for argument in job.arguments)
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        run = Path(scratch, "run").absolute()
        own = ["--shard", f"{index}/{count}", "-o", str(run), *([] if has_jobs else ["-j", "1"])]
        command = [job.program, "compile", *own, *job.arguments]
        result = subprocess.run(command, cwd=job.directory, capture_output=True, text=True, errors="replace")
        if result.returncode not in (0, 1):
            raise RunError(f"{job.program} ended with {result.returncode}: {result.stderr.strip()}")
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in filter(Path.is_file, run.rglob("*")):
                archive.write(path, path.relative_to(run))
    return Shard(result.returncode, result.stderr, packed.getvalue())


def unpack(shard: Shard, run: Path) -> Manifest:
    """Adds a shard's files to the run, all but its manifest."""
    with zipfile.ZipFile(io.BytesIO(shard.archive)) as archive:
        archive.extractall(run, [name for name in archive.namelist() if name != MANIFEST])
        manifest: Manifest = json.loads(archive.read(MANIFEST))
    return manifest


def sealed(manifest: Manifest) -> bytes:
    """The text of a manifest with its CRC-32, which is taken with zeros in its own place."""
    text = json.dumps({**manifest, "checksum": BLANK_CHECKSUM}, indent=2, sort_keys=True) + "\n"
    checksum = f"{zlib.crc32(text.encode()):08x}"
    return text.replace(f'"checksum": "{BLANK_CHECKSUM}"', f'"checksum": "{checksum}"', 1).encode()


def merge(manifests: Sequence[Manifest], seconds: float) -> Manifest:
    """The manifest of the whole run."""
    whole: Manifest = {**manifests[0], "shard": None, "wall_seconds": seconds, "finished_unix_time": int(time.time())}
    for digest in ("options", "inputs", "manifests", "sources"):
        if len({manifest["digests"][digest] for manifest in manifests}) > 1:
            raise RunError(f"the workers differ in their {digest}; each needs the same files and the same version")
    for total in ("units", "units_ok", "units_reused"):
        whole[total] = sum(manifest[total] for manifest in manifests)
    for totals in ("units_failed", "parts"):
        whole[totals] = {name: sum(manifest[totals][name] for manifest in manifests) for name in whole[totals]}
    whole["part_checksums"] = {part: crc for each in manifests for part, crc in each["part_checksums"].items()}
    # Each shard has those of its own inputs, for `--resume`.
    del whole["contents"]
    whole["targets"] = sorted({target for manifest in manifests for target in manifest["targets"]})
    return whole


def compile_run(client: Client, job: Job, run: Path) -> int:
    """Leaves the run in a new or empty folder, and gives the exit code that one `compile` would."""
    started = time.monotonic()
    run.mkdir(parents=True, exist_ok=True)
    if any(run.iterdir()):
        raise RunError(f"{run} is not empty")
    (run / MARKER).write_text(json.dumps(GATHERING) + "\n")
    count = job.shards or 4 * max(1, sum(client.nthreads().values()))
    running: dict[Future[Shard], int] = {}
    failures: Counter[int] = Counter()
    manifests: dict[int, Manifest] = {}
    exit_code = 0

    def submit(index: int) -> "Future[Shard]":
        future: Future[Shard] = client.submit(compile_shard, job, index, count, pure=False)
        running[future] = index
        return future

    finished = as_completed([submit(index) for index in range(1, count + 1)])
    try:
        for future in finished:
            index = running.pop(future)
            try:
                shard = future.result()
            except Exception as error:
                failures[index] += 1
                if failures[index] > job.retries:
                    raise RunError(f"shard {index}/{count} failed: {error}") from error
                print(f"warning: trying shard {index}/{count} again: {error}", file=sys.stderr)
                finished.add(submit(index))
                continue
            sys.stderr.write(shard.messages)
            manifests[index], exit_code = unpack(shard, run), max(exit_code, shard.exit_code)
    finally:
        client.cancel(list(running))
    whole = merge([manifests[index] for index in sorted(manifests)], time.monotonic() - started)
    (run / MARKER).write_bytes(sealed(whole))
    # The data must be on the disk before the name that says so.
    os.sync()
    (run / MARKER).rename(run / MANIFEST)
    os.sync()
    return exit_code


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scheduler", help="the address of the cluster's scheduler")
    parser.add_argument("-o", "--output", type=Path, default=Path("run"), metavar="RUN", help="a new or empty folder")
    parser.add_argument("--shards", type=positive, metavar="N", help="default: four for each thread of the cluster")
    parser.add_argument("--retries", type=int, default=Job.retries, metavar="N", help="for each shard; default: 2")
    parser.add_argument("--shadermill", default=Job.program, metavar="PATH", help="the program on the workers")
    parser.add_argument("--directory", metavar="DIR", help="the working directory on the workers")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    if not arguments[split + 1 :]:
        parser.error("give the inputs and options of `shadermill compile` after --")
    job = Job(arguments[split + 1 :], options.shards, options.shadermill, options.directory, options.retries)
    try:
        with Client(options.scheduler) as client:
            exit_code = compile_run(client, job, options.output)
    except (RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    manifest = json.loads((options.output / MANIFEST).read_text())
    print(f"{manifest['units']} units in {manifest['wall_seconds']:.2f} s: {manifest['units_ok']} ok")
    print(f"Wrote {options.output}")
    return exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
