#!/usr/bin/env python3
"""Times `report` on two large runs beside the same comparison in plain Python, and their dashboard in Chromium.

The runs are real: a corpus compiled with and without a rule. Their rows, with all passes and firings, are then repeated
under new names until each run has enough units. Needs the environment of install-peers.
"""

import argparse
import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.compute
import pyarrow.parquet
import runs

KEY = ["file", "variant", "entry", "stage", "target"]
ROWS_PER_PART = 256 * 1024


def enlarge(small: Path, large: Path, units: int) -> None:
    manifest = json.loads((small / "run.json").read_text())
    copies = math.ceil(units / manifest["units"])
    for table in manifest["parts"]:
        rows = pyarrow.parquet.read_table(small / table)
        pieces = []
        for copy in range(copies):
            piece = rows
            for name in {"file", "input_hash", "code_hash"} & set(rows.column_names):
                renamed = pyarrow.compute.binary_join_element_wise(f"game{copy}", rows[name], "/")
                piece = piece.set_column(rows.column_names.index(name), rows.field(name), renamed)
            pieces.append(piece)
        whole = pyarrow.concat_tables(pieces)
        (large / table).mkdir(parents=True)
        starts = range(0, max(len(whole), 1), ROWS_PER_PART)
        for part, start in enumerate(starts):
            pyarrow.parquet.write_table(whole.slice(start, ROWS_PER_PART), large / table / f"part-{part:05}.parquet")
        manifest["parts"][table] = len(starts)
    manifest["units"] *= copies
    # They are those of the small run.
    manifest.pop("checksum", None)
    manifest.pop("part_checksums", None)
    (large / "run.json").write_text(json.dumps(manifest))


def plain_report(before: Path, after: Path, with_blame: bool) -> None:
    """The report as a script would make it, with pyarrow only to read the files."""
    old, new = (
        {tuple(row[name] for name in KEY): row for row in runs.units(run) if row["status"] == "ok"}
        for run in (before, after)
    )
    shared = [(key, row, new[key]) for key, row in old.items() if key in new]
    firings: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    changed = {key for key, one, other in shared if one["code_hash"] != other["code_hash"]}
    for run, sign in [(before, -1), (after, 1)] if with_blame else []:
        for batch in pyarrow.parquet.read_table(run / "rules", columns=[*KEY, "rule", "firings"]).to_batches():
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                if row[:5] in changed:
                    firings[row[:5]][row[5]] += sign * row[6]
    causes = {key: [f"{rule} {count:+}" for rule, count in counts.items() if count] for key, counts in firings.items()}

    for field in pyarrow.parquet.read_schema(next((before / "units").glob("*.parquet"))):
        name, notes = field.name, field.metadata or {}
        if b"better" not in notes or name == "cpu_us":
            continue
        counted = [
            (key, one[name], other[name])
            for key, one, other in shared
            if one[name] is not None and (name == "loops" or one["loops"] == other["loops"])
        ]
        if not counted:
            continue
        affected = sorted((row for row in counted if row[1] != row[2]), key=lambda row: row[2] / (row[1] or 1))
        hurt = sum((now < was) == (notes[b"better"] == b"higher") for _, was, now in affected)
        for key, was, now in affected:
            print(f"{name}: {' '.join(key)}: {was} -> {now} {causes.get(key, '')}")
        print(f"total {name} in shared programs: {sum(r[1] for r in counted)} -> {sum(r[2] for r in counted)}")
        print(f"helped: {len(affected) - hurt}\nHURT: {hurt}")
        for sizes in [now - was for _, was, now in affected], [now / was - 1 for _, was, now in affected if was]:
            if len(sizes) > 3:
                print(statistics.fmean(sizes), statistics.median(sizes), statistics.stdev(sizes))


def measure(command: list[Any], output: Path, repeats: int) -> tuple[float, float, float]:
    """The wall seconds, CPU seconds and peak megabytes of the fastest run."""
    costs = []
    for _ in range(repeats):
        with output.open("w") as out:
            timed = ["time", "-f", "%e %U %S %M", *map(str, command)]
            result = subprocess.run(timed, stdout=out, stderr=subprocess.PIPE, text=True)
        if result.returncode != 0:
            sys.exit(result.stderr)
        wall, user, system, kilobytes = map(float, result.stderr.splitlines()[-1].split())
        costs.append((wall, user + system, kilobytes * 1024 / 1e6))
    return min(costs)


def figures(report: Path) -> list[str]:
    lines = report.read_text().splitlines()
    return [line.split(" (")[0] for line in lines if line.startswith(("total ", "helped: ", "HURT: "))]


def time_page(page: Path, repeats: int) -> tuple[float, ...]:
    """Seconds until the table answers, the charts in view are drawn and all are, and then for a filter."""
    from playwright.sync_api import sync_playwright

    script = """async () => {
        const started = performance.now();
        await choose({ filter: "game1 fragment" });
        const filtered = performance.now() - started;
        const marks = (name) => performance.getEntriesByName(name).map((mark) => mark.startTime);
        return [marks("table")[0], marks("visible").at(-1), marks("charts")[0], filtered];
    }"""
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(repeats):
            tab = browser.new_page(viewport={"width": 1440, "height": 1000}, offline=True)
            tab.goto(page.as_uri())
            tab.wait_for_selector("body[aria-busy=false] .main-svg")
            times.append(tuple(milliseconds / 1e3 for milliseconds in tab.evaluate(script)))
            tab.close()
    return min(times)


def benchmark(options: argparse.Namespace, scratch: Path) -> None:
    before, after, page = scratch / "before", scratch / "after", scratch / "page.html"
    for run, more in (before, ["--disable", options.rule]), (after, []):
        runs.execute(runs.compile_command(options, options.corpus, scratch / "small", 2, "--no-cache", *more))
        enlarge(scratch / "small", run, options.units)
    rows = {table.name: pyarrow.parquet.read_table(table, columns=[]).num_rows for table in after.glob("*/")}
    print(f"Each run has {rows['units']:,} units, {rows['passes']:,} rows of passes and {rows['rules']:,} of rules.\n")

    print("| Command | Seconds | CPU seconds | Peak MB | Plain Python: seconds | Peak MB | Ratio of times |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for flags in [], ["--no-blame"]:
        ours = measure(
            [options.shadermill, "report", before, after, "--format=shader-db", *flags],
            scratch / "ours",
            options.repeats,
        )
        theirs = measure([sys.executable, __file__, "--plain", before, after, *flags], scratch / "theirs", 1)
        if figures(scratch / "ours") != figures(scratch / "theirs"):
            sys.exit("the report's totals or counts are not those of the plain comparison")
        print(
            f"| `{' '.join(['report', *flags])}` | {ours[0]:.2f} | {ours[1]:.2f} | {ours[2]:.0f} "
            f"| {theirs[0]:.1f} | {theirs[2]:.0f} | {theirs[0] / ours[0]:.0f}x |"
        )
    wall, _, peak = measure([options.shadermill, "dashboard", before, after, "-o", page], scratch / "ours", 1)
    print(f"\nThe dashboard is {page.stat().st_size / 1e6:.1f} MB, and takes {wall:.1f} s and {peak:.0f} MB to write.")
    table, visible, charts, filtered = time_page(page, options.repeats)
    print(f"Its table is ready after {table:.2f} s, charts in view after {visible:.2f} s and all after {charts:.2f} s.")
    print(f"A filter takes {filtered:.2f} s.")


def main() -> None:
    if sys.argv[1:2] == ["--plain"]:
        return plain_report(Path(sys.argv[2]), Path(sys.argv[3]), "--no-blame" not in sys.argv)
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of shaders")
    parser.add_argument("--rule", default="flatten", help="what the earlier run lacks; default: flatten")
    parser.add_argument("--units", type=int, default=200_000, help="the least that a run has")
    parser.add_argument("--repeats", type=int, default=3, help="of which the fastest counts")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the runs and the page in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(options, (options.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
