#!/usr/bin/env python3
"""Prints what is known of each corpus's trip counts, and each shader that keeps more loops than ACO's code does.

A corpus is a folder of .spv files. Only the shaders in which Shadermill keeps a loop are given to ACO.
Needs the environment of install-peers.
"""

import argparse
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import aco
import pyarrow.parquet
import runs
from runs import Row

KINDS = ["exact", "symbolic", "bounded", "guess", "infinite", "unknown"]


def compare(corpus: Path, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        runs.execute(runs.compile_command(options, corpus, run, 2))
        loops: list[Row] = pyarrow.parquet.read_table(run / "loops").to_pylist()
    kept = defaultdict(list)
    for row in loops:
        if row["decision"].startswith("kept"):
            kept[row["file"]].append(row)
    peer = aco.Aco(options.shadermill, options.target, options.timeout, os.cpu_count() or 1, True, options.keep)
    theirs = peer.compile_some(corpus, {name: key for name, key in aco.digests(corpus).items() if name in kept})

    print(f"\n## {corpus}\n\n{len(loops):,} loops.\n")
    kinds, decisions = Counter(row["count"] for row in loops), Counter(row["decision"] for row in loops)
    for title, shares in [("Count", [(kind, kinds[kind]) for kind in KINDS]), ("Decision", decisions.most_common())]:
        print(f"| {title} | Loops | Share |\n|---|---:|---:|")
        print(*(f"| {name} | {count:,} | {count / max(len(loops), 1):.1%} |" for name, count in shares), "", sep="\n")

    compared = {path: count for path in sorted(kept) if (count := theirs[path].get("loops")) is not None}
    more = [path for path, count in compared.items() if len(kept[path]) > count]
    fewer = sum(len(kept[path]) < count for path, count in compared.items())
    print(f"{len(kept):,} shaders keep a loop, and RADV compiled {len(compared):,} of them.")
    print(f"{fewer} of those keep fewer loops than ACO, and {len(more)} keep more:\n")
    for path in more:
        reasons = Counter(f"{row['decision']} ({row['count']}, {row['trips']} trips)" for row in kept[path])
        listed = "; ".join(f"{count} {reason}" for reason, count in reasons.items()).replace(", None trips", "")
        print(f"- {path}: {len(kept[path])} against {compared[path]}: {listed}")


def main() -> None:
    parser = runs.parser(__doc__)
    parser.add_argument("corpus", type=Path, nargs="+", help="a folder of .spv files, such as `extract` writes")
    parser.add_argument("--timeout", type=int, default=5, help="seconds after which ACO gives a shader up")
    parser.add_argument("--keep", type=Path, help="a folder that keeps ACO's figures for the next run")
    options = parser.parse_args()
    for corpus in options.corpus:
        compare(corpus, options)


if __name__ == "__main__":
    main()
