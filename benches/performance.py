#!/usr/bin/env python3
"""Runs every comparison, and prints the tables of docs/performance.md.

Each section is one of the scripts beside this one, which has more flags of its own. Corpora that are missing are
gathered from their packages, except shader-db. Needs the environment of install-peers, and an idle machine. On two
cores `million` takes about nine minutes, and all the others together half an hour.
"""

import argparse
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import runs

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs/performance.md"
# The sections that the README repeats, and their columns there.
HEADLINES = {
    "glsl": ["shader-db from GLSL", "Units", "Less CPU"],
    "aco": ["Corpus", "Shaders", "Ratio of totals", "Median ratio", "Both, without culling"],
    "code": ["Corpus", "Target", "Executed", "Executed without culling", "Modelled cycles", "Fewer waves"],
}

Command = list[object]


class Corpora:
    """Each is a folder that is named after it, and is made when a section first asks for it."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch

    def packaged(self, name: str) -> Path | None:
        folder: Path = self.options.packaged / name
        if not folder.is_dir():
            gather: list[str | Path] = [HERE.parent / "datasets/gather.py", name, "-o", self.options.packaged]
            subprocess.run([sys.executable, *gather, "--shadermill", self.options.shadermill], stdout=sys.stderr)
        return folder if folder.is_dir() else None

    @cached_property
    def glsl(self) -> Path:
        if not self.options.shader_db:
            return Path(shutil.copytree(HERE.parent / "datasets/shaders", self.scratch / "sources/samples"))
        shaders, folder = self.options.shader_db / "shaders", self.scratch / "sources/shader-db"
        for path in runs.sample(sorted(shaders.rglob("*.shader_test")), self.options.sample):
            (folder / path.relative_to(shaders)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / path.relative_to(shaders))
        return folder

    @cached_property
    def shaders(self) -> list[Path]:
        """As SPIR-V."""
        sources = {self.glsl.name: self.glsl, "fossils": self.options.shader_db and self.options.shader_db / "fossils"}
        sources |= {"llama.cpp": self.packaged("llama"), "vello": self.packaged("vello")}
        sources |= {folder.resolve().name: folder for folder in self.options.corpus}
        folders = []
        for name, source in sources.items():
            if source and source.is_dir():
                folders.append(self.scratch / name)
                runs.note(f"Not read in {name}", runs.extract(self.options, source, folders[-1]))
        return folders

    @cached_property
    def modules(self) -> Path:
        if not (folder := self.packaged("wasm")):
            raise FileNotFoundError("the WebAssembly modules")
        # A sample leaves out the one module that takes Cranelift half a minute.
        left_out = shutil.ignore_patterns(*["esbuild.wasm"] * bool(self.options.sample))
        return Path(shutil.copytree(folder, self.scratch / "WebAssembly", ignore=left_out))


def sections(corpora: Corpora, is_sample: bool) -> dict[str, Callable[[], Command]]:
    """In the order in which they run."""
    keep: Command = ["--keep", corpora.scratch / "aco"]

    def sized(full: int, small: int) -> int:
        return small if is_sample else full

    def large_modules() -> list[Path]:
        return [folder] if not is_sample and (folder := corpora.packaged("wasm-large")) else []

    def modules_if_any() -> list[Path]:
        return [corpora.modules] if corpora.packaged("wasm") else []

    return {
        "glsl": lambda: ["from_glsl.py", corpora.glsl],
        "aco": lambda: ["against_aco.py", *corpora.shaders, *keep, "--timeout", sized(10, 2)],
        "code": lambda: ["code_quality.py", *corpora.shaders, *keep, "-t", "gfx1030,gfx1201", "--timeout", 2],
        "generations": lambda: [
            *["code_quality.py", *corpora.shaders],
            *["-t", "gfx600,gfx700,gfx803,gfx900,gfx1010,gfx1100,gfx1150", "--sample", 40, "--apart", "none"],
            *["--timeout", 2, "--worst", 0],
        ],
        "stages": lambda: ["stages.py", HERE.parent / "tests/stages", *corpora.options.stages],
        "throughput": lambda: ["throughput.py", *corpora.shaders, *modules_if_any(), "--repeats", sized(3, 1)],
        "spirv-opt": lambda: [
            *["against_spirv_opt.py", *corpora.shaders],
            *["--sample", 1000, "--skip", "driver", "--timeout", 2],
        ],
        "modules": lambda: ["compile_modules.py", corpora.modules, *large_modules(), "--tries", sized(3, 1)],
        "cranelift": lambda: ["against_wasmtime.py", corpora.modules, "--tries", sized(3, 1)],
        "verify": lambda: ["verify_time.py", *corpora.shaders, "--sample", 200],
        "report": lambda: ["report.py", corpora.shaders[0], "--units", sized(200_000, 2_000), "--repeats", 2],
        "shapes": lambda: ["shapes.py", "--size", sized(10_000, 200), "--repeats", sized(2, 1)],
        "million": lambda: ["million.py", "--units", sized(1_000_000, 1_000)],
    }


def describe_machine(sample: int | None) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1].removesuffix(" Processor") if model else platform.machine()
    return f"On {os.cpu_count()} cores of {processor}" + (f", with `--sample {sample}`." if sample else ".")


def update(page: Path, name: str, tables: str) -> None:
    place = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    text, found = place.subn(lambda _: f"\n{tables}\n\n", page.read_text())
    if not found:
        sys.exit(f"{page} has no <!-- {name} -->")
    page.write_text(text)


def headline(name: str, tables: str) -> str:
    """Some columns of the first table."""
    rows = [line.split("|")[1:-1] for line in tables.split("\n\n")[0].splitlines()]
    kept = [index for index, title in enumerate(rows[0]) if title.strip() in HEADLINES[name]]
    return "\n".join(f"|{'|'.join(row[index] for index in kept)}|" for row in rows)


def run_section(name: str, command: Command, options: argparse.Namespace) -> None:
    script, *arguments = map(str, command)
    print(f"== {shlex.join([script, *arguments])}", file=sys.stderr, flush=True)
    started = time.monotonic()
    whole = [sys.executable, str(HERE / script), *arguments, "--shadermill", str(options.shadermill)]
    printed = subprocess.run(whole, stdout=subprocess.PIPE, text=True, check=True).stdout
    tables = f"{printed.strip()}\n\n{describe_machine(options.sample)}"
    print(f"## {name}\n\n{tables}\n", flush=True)
    print(f"== {name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    if options.update:
        update(PAGE, name, tables)
        if name in HEADLINES:
            update(HERE.parent / "README.md", name, headline(name, tables))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        options, parser = argparse.Namespace(), runs.parser(__doc__, has_target=False)
        corpora = Corpora(options, Path(scratch))
        names = list(sections(corpora, False))
        parser.add_argument("section", nargs="*", help=f"default: all of {', '.join(names)}")
        parser.add_argument("--skip", action="append", default=[], choices=names, metavar="SECTION")
        parser.add_argument("--shader-db", type=Path, metavar="DIR", help="a checkout; else datasets/shaders stands in")
        parser.add_argument("--corpus", type=Path, action="append", default=[], metavar="DIR", help="a further one")
        parser.add_argument("--stages", type=Path, action="append", default=[], metavar="DIR", help="for `stages`")
        packaged = HERE.parent / "datasets/packaged"
        parser.add_argument("--packaged", type=Path, metavar="DIR", default=packaged, help="what gather.py fills")
        parser.add_argument("--sample", type=int, metavar="N", help="a trial: N shaders of a corpus, and small sizes")
        parser.add_argument("--update", action="store_true", help="also put the tables into the docs and the README")
        parser.parse_args(namespace=options)
        if unknown := set(options.section) - set(names):
            parser.error(f"no section is named {min(unknown)}; the sections are {', '.join(names)}")
        if options.shader_db and not (options.shader_db / "shaders").is_dir():
            parser.error(f"{options.shader_db} is not shader-db: it has no folder `shaders`")
        runs.require(str(options.shadermill))
        os.environ["SHADERMILL_CACHE_DIR"] = str(corpora.scratch / "cache")

        failed = []
        for name, command in sections(corpora, bool(options.sample)).items():
            if name in (options.section or names) and name not in options.skip:
                try:
                    run_section(name, command(), options)
                except (FileNotFoundError, subprocess.CalledProcessError) as error:
                    print(f"== {name} failed: {error}", file=sys.stderr)
                    failed.append(name)
    if failed:
        sys.exit(f"These sections failed, and the others are complete: {', '.join(failed)}")


if __name__ == "__main__":
    main()
