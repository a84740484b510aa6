#!/usr/bin/env python3
"""Prints what is known of each corpus's trip counts, and each shader that keeps more loops than RADV's final NIR does.

A corpus is a folder of .spv files. Only the shaders in which Shadermill keeps a loop are given to aco-stats.
Needs the environment of install-peers.
"""

import argparse
import csv
import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.parquet
import runs
from runs import Row

KINDS = ["exact", "symbolic", "bounded", "guess", "infinite", "unknown"]


def count_nir_loops(paths: list[str], options: argparse.Namespace) -> dict[str, int | None]:
    """None stands for a shader that RADV did not compile."""
    command = ["aco-stats", "-f", options.family, "-t", str(options.timeout), "-d", "NIR"]
    listing = subprocess.run(command, input="\n".join([*paths, ""]), capture_output=True, text=True, check=True).stdout
    counts: dict[str, int | None] = dict.fromkeys(paths)
    for part in re.split(r'^(?=".*",)', listing, flags=re.MULTILINE)[1:]:
        path, _, status, *_ = next(csv.reader([part.partition("\n")[0]]))
        if status == "ok":
            counts[path] = len(re.findall(r"\bloop \{$", part, flags=re.MULTILINE))
    return counts


def compare(corpus: Path, theirs: dict[str, int | None], options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        runs.execute(runs.compile_command(options, corpus, run, 2))
        loops: list[Row] = pyarrow.parquet.read_table(run / "loops").to_pylist()
    kept = defaultdict(list)
    for row in loops:
        if row["decision"].startswith("kept"):
            kept[str(corpus / row["file"])].append(row)
    theirs |= count_nir_loops(sorted(kept.keys() - theirs.keys()), options)

    print(f"\n## {corpus}\n\n{len(loops):,} loops.\n")
    kinds, decisions = Counter(row["count"] for row in loops), Counter(row["decision"] for row in loops)
    for title, shares in [("Count", [(kind, kinds[kind]) for kind in KINDS]), ("Decision", decisions.most_common())]:
        print(f"| {title} | Loops | Share |\n|---|---:|---:|")
        print(*(f"| {name} | {count:,} | {count / max(len(loops), 1):.1%} |" for name, count in shares), "", sep="\n")

    compared = {path: count for path in sorted(kept) if (count := theirs[path]) is not None}
    more = [path for path, count in compared.items() if len(kept[path]) > count]
    fewer = sum(len(kept[path]) < count for path, count in compared.items())
    print(f"{len(kept):,} shaders keep a loop, and RADV compiled {len(compared):,} of them.")
    print(f"{fewer} of those keep fewer loops than NIR, and {len(more)} keep more:\n")
    for path in more:
        reasons = Counter(f"{row['decision']} ({row['count']}, {row['trips']} trips)" for row in kept[path])
        listed = "; ".join(f"{count} {reason}" for reason, count in reasons.items()).replace(", None trips", "")
        print(f"- {Path(path).relative_to(corpus)}: {len(kept[path])} against {compared[path]}: {listed}")


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, nargs="+", help="a folder of .spv files, such as `extract` writes")
    parser.add_argument("--family", default="navi21", help="Mesa's name for the target; default: navi21")
    parser.add_argument("--timeout", type=int, default=5, help="CPU seconds after which ACO gives a shader up")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps NIR's counts, by path, for the next time")
    options = parser.parse_args()
    theirs = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    for corpus in options.corpus:
        compare(corpus, theirs, options)
        if options.cache:
            options.cache.write_text(json.dumps(theirs))


if __name__ == "__main__":
    main()
