#!/usr/bin/env python3
"""Measures what compiling WebAssembly modules takes, beside wasmtime's Cranelift and Winch, and V8's Liftoff.

Each compiler has a process of its own and one thread, and compiles every function. A peer's time and memory leave its
start-up out. Each time is the least of some tries, ours and the peers' in turn. Needs node and GNU time.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

import runs
import wasmtime

PEERS = ["Cranelift", "Winch", "Liftoff"]
# A larger module gets one try.
SMALL_BYTES = 4 << 20
# In wasmtime's C interface. Its Python package has no name for it.
WINCH_STRATEGY = 2
LIFTOFF_FLAGS = ["--liftoff", "--no-wasm-tier-up", "--no-wasm-lazy-compilation", "--single-threaded"]
LIFTOFF_SCRIPT = """
const bytes = require("fs").readFileSync(process.argv[1]), started = process.cpuUsage();
new WebAssembly.Module(bytes);
const used = process.cpuUsage(started);
console.log(JSON.stringify({seconds: (used.user + used.system) / 1e6}));
"""


@dataclass
class Figures:
    seconds: float
    peak_bytes: int = 0
    code_bytes: int = 0


def peak_bytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("VmHWM:"))


def text_bytes(elf: bytes) -> int:
    with tempfile.NamedTemporaryFile() as file:
        file.write(elf)
        file.flush()
        sections = subprocess.run(["size", "-A", file.name], capture_output=True, text=True, check=True).stdout
    return next(int(line.split()[1]) for line in sections.splitlines() if line.startswith(".text "))


def in_this_process(compiler: str, module: Path) -> Figures:
    config = wasmtime.Config()
    config.parallel_compilation = False
    if compiler == "Winch":
        wasmtime._ffi.wasmtime_config_strategy_set(config.ptr(), WINCH_STRATEGY)
    engine, idle_bytes = wasmtime.Engine(config), peak_bytes()
    code, started = module.read_bytes(), time.process_time()
    compiled = wasmtime.Module(engine, code)
    seconds, used_bytes = time.process_time() - started, peak_bytes() - idle_bytes
    return Figures(seconds, used_bytes, text_bytes(bytes(compiled.serialize())))


def by_peer(compiler: str, module: Path) -> Figures | None:
    """None if it refuses the module."""
    command = [sys.executable, __file__, "--as-peer", compiler, str(module)]
    if compiler == "Liftoff":
        command = ["node", *LIFTOFF_FLAGS, "-e", LIFTOFF_SCRIPT, str(module)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        runs.note(f"{compiler} refuses {module.name}", result.stderr.strip().splitlines()[-1:])
        return None
    return Figures(**json.loads(result.stdout))


def by_shadermill(options: argparse.Namespace, module: Path, scratch: Path) -> Figures:
    command = [options.shadermill, "compile", module, "--cpu", options.cpu, "-o", scratch / "run"]
    command += ["--force", "--no-cache", "-j", 1]
    cost, peak = runs.execute_with_peak([str(part) for part in command])
    if (unit := runs.units(scratch / "run")[0])["status"] != "ok":
        sys.exit(f"{module}: {unit['message']}")
    return Figures(cost.cpu_seconds, peak, unit["code_size"])


def measure(options: argparse.Namespace, module: Path, scratch: Path) -> dict[str, Figures]:
    """By the name of each compiler that takes the module."""
    best: dict[str, Figures] = {}
    for _ in range(options.tries if module.stat().st_size < SMALL_BYTES else 1):
        tried = {"Shadermill": by_shadermill(options, module, scratch)} | {
            peer: by_peer(peer, module) for peer in PEERS
        }
        for name, figures in tried.items():
            if figures and (name not in best or figures.seconds < best[name].seconds):
                best[name] = figures
    return best


def compare(options: argparse.Namespace, scratch: Path) -> None:
    rows = []
    ratios: dict[str, list[float]] = {peer: [] for peer in PEERS}
    for module in sorted((path for folder in options.modules for path in folder.glob("*.wasm")), key=os.path.getsize):
        best = measure(options, module, scratch)
        ours = best["Shadermill"]
        row = [module.stem, f"{module.stat().st_size / 1e6:.1f}", f"{ours.seconds:.3f}"]
        for peer in PEERS:
            if peer in best:
                ratios[peer].append(best[peer].seconds / ours.seconds)
            row.append(f"{ratios[peer][-1]:.2f}x" if peer in best else "-")
        sides = [ours, best.get("Cranelift")]
        row.append(" / ".join(f"{side.peak_bytes / 1e6:.0f}" if side else "-" for side in sides))
        row.append(" / ".join(f"{side.code_bytes / 1e6:.2f}" if side else "-" for side in sides))
        rows.append(row)
    means = [f"{geometric_mean(ratios[peer]):.2f}x" if ratios[peer] else "-" for peer in PEERS]
    rows.append(["Geometric mean", "", "", *means, "", ""])
    runs.print_table(["Compiling", "MB", "Shadermill, s", *PEERS, "Peak MB", "Code, MB"], rows)


def main() -> None:
    parser = runs.parser(__doc__, has_target=False)
    parser.add_argument(
        "modules", type=Path, nargs="+", metavar="FOLDER", help="as `datasets/gather.py wasm` fills one"
    )
    parser.add_argument("--cpu", default="avx2", help="default: avx2, since the peers use all that this machine has")
    parser.add_argument("--tries", type=int, default=5, help="default: 5")
    parser.add_argument("--as-peer", choices=PEERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        print(json.dumps(asdict(in_this_process(options.as_peer, options.modules[0]))))
        return
    runs.require("node", "time", "size")
    with tempfile.TemporaryDirectory() as scratch:
        compare(options, Path(scratch))


if __name__ == "__main__":
    main()
