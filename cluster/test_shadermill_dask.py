"""Runs the driver on a cluster of local processes. $SHADERMILL names the program; by default the debug build."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import pyarrow.parquet
from distributed import Client, LocalCluster
from shadermill_dask import Job, RunError, compile_run

PROJECT = Path(__file__).resolve().parent.parent
PROGRAM = os.path.abspath(os.environ.get("SHADERMILL", PROJECT / "target/debug/shadermill"))
SAMPLES = str(PROJECT / "datasets/shaders")
ARGUMENTS = [SAMPLES, "--root", SAMPLES, "--emit", "asm", "--no-cache"]

# Stands for the program. The first try of the third shard loses its worker, and that of the fifth its own process.
TREACHEROUS = f"""#!/bin/sh
cd "$(dirname "$0")"
if [ "$3" = 3/6 ] && mkdir worker-killed 2>/dev/null; then kill -KILL $PPID; exit; fi
if [ "$3" = 5/6 ] && mkdir shard-killed 2>/dev/null; then kill -KILL $$; fi
exec "{PROGRAM}" "$@"
"""


def contents(run: Path) -> list[str]:
    """The rows without their times, and the code."""
    lines = [f"{path.relative_to(run)}: {path.read_text()}" for path in run.glob("code/**/*.s")]
    for table in ("units", "passes", "rules", "loops", "functions", "lines"):
        rows = pyarrow.parquet.read_table(run / table).to_pylist()
        lines += [f"{table}: { ({**row, 'cpu_us': None, 'wall_us': None}) }" for row in rows]
    return sorted(lines)


class DriverTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            local_directory=self.folder / "workers",
        )
        self.client = self.enterContext(Client(self.enterContext(cluster)))

    def test_the_run_is_a_single_runs_although_a_worker_is_killed(self) -> None:
        program, single, gathered = self.folder / "program", self.folder / "single", self.folder / "gathered"
        program.write_text(TREACHEROUS)
        program.chmod(0o755)
        subprocess.run([PROGRAM, "compile", *ARGUMENTS, "-o", single], check=True, stdout=subprocess.DEVNULL)
        driver = [sys.executable, str(PROJECT / "cluster/shadermill_dask.py"), self.client.scheduler_info()["address"]]
        options = ["-o", str(gathered), "--shards", "6", "--shadermill", str(program)]
        result = subprocess.run([*driver, *options, "--", *ARGUMENTS], capture_output=True, text=True, timeout=300)

        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("trying shard 5/6 again", result.stderr)
        self.assertTrue((self.folder / "worker-killed").exists())
        self.assertEqual(contents(gathered), contents(single))
        manifests = [json.loads((run / "run.json").read_text()) for run in (single, gathered)]
        for key in ("units", "units_ok", "units_failed", "targets", "options", "shard"):
            self.assertEqual(manifests[0][key], manifests[1][key], key)
        subprocess.run([PROGRAM, "report", single, gathered], check=True, stdout=subprocess.DEVNULL)

    def test_workers_with_other_sources_are_refused(self) -> None:
        program = self.folder / "program"
        # Each shard finds its own number in a file of one name and size.
        own_copy = 'mkdir -p "copies/$3" && cd "copies/$3" && echo "(module) ;; $3" >a.wat'
        program.write_text(f'#!/bin/sh\n{own_copy}\nexec "{PROGRAM}" "$@"\n')
        program.chmod(0o755)
        job = Job(["a.wat", "--no-cache"], shards=2, program=str(program), directory=str(self.folder))
        with self.assertRaisesRegex(RunError, "differ in their sources"):
            compile_run(self.client, job, self.folder / "mixed")

    def test_failures(self) -> None:
        (self.folder / "empty.spv").touch()
        job = Job(["empty.spv", "--no-cache"], shards=2, program=PROGRAM, directory=str(self.folder))
        self.assertEqual(compile_run(self.client, job, self.folder / "invalid"), 1)
        with self.assertRaisesRegex(RunError, "is not empty"):
            compile_run(self.client, job, self.folder / "invalid")

        with self.assertRaisesRegex(RunError, "cannot read missing"):
            compile_run(self.client, Job(["missing"], program=PROGRAM, retries=0), self.folder / "nothing")
        self.assertEqual([path.name for path in (self.folder / "nothing").iterdir()], ["INCOMPLETE"])
