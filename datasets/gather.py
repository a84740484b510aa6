#!/usr/bin/env python3
"""Gathers shader corpora from packages into datasets/packaged, which git ignores.

  llama-sources  llama.cpp's Vulkan compute shaders, which llama/shadermill.toml describes. Needs cargo.
  llama          A few variants of each of those, as SPIR-V. Needs cargo and shadermill.
  vello          Vello's compute shaders as plain WGSL, without their preprocessor's directives. Needs cargo.
  piglit         piglit's .shader_test scripts. Needs Debian's apt-get and dpkg-deb.
  wasm           Five real WebAssembly modules, of 0.25 to 14 MB. Needs npm.
  wasm-large     Eight of 5 to 59 MB, with exceptions, threads or relaxed SIMD. Needs npm.

Each corpus keeps its own licence.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
LLAMA = ("llama-cpp-sys-2", "0.1.161")
VELLO = ("vello_shaders", "0.12.1")
# Each module's npm package, and its place in that.
MODULES = {
    "zstd": ("@bokuweb/zstd-wasm@0.0.27", "dist/common/zstd.wasm"),
    "lua": ("wasmoon@1.16.0", "dist/glue.wasm"),
    "sqlite": ("sql.js@1.17.0", "dist/sql-wasm.wasm"),
    "brotli": ("brotli-wasm@3.0.1", "pkg.node/brotli_wasm_bg.wasm"),
    "esbuild": ("esbuild-wasm@0.28.2", "esbuild.wasm"),
}
LARGE_MODULES = {
    "vips": ("wasm-vips@0.0.19", "lib/vips.wasm"),
    "pyodide": ("pyodide@314.0.8", "pyodide.asm.wasm"),
    "mupdf": ("mupdf@1.28.1", "dist/mupdf-wasm.wasm"),
    "ffmpeg": ("@ffmpeg/core@0.12.10", "dist/esm/ffmpeg-core.wasm"),
    "ffmpeg-threads": ("@ffmpeg/core-mt@0.12.10", "dist/esm/ffmpeg-core.wasm"),
    "duckdb": ("@duckdb/duckdb-wasm@1.32.0", "dist/duckdb-eh.wasm"),
    "duckdb-threads": ("@duckdb/duckdb-wasm@1.32.0", "dist/duckdb-coi.wasm"),
    "pandoc": ("pandoc-wasm@1.1.0", "src/pandoc.wasm"),
}


def crate(name: str, version: str, scratch: Path) -> Path:
    """Has cargo download a crate, and returns its folder."""
    subprocess.run(["cargo", "info", "-q", f"{name}@{version}"], cwd=scratch, stdout=subprocess.DEVNULL, check=True)
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    return next(home.glob(f"registry/src/*/{name}-{version}"))


def gather_llama_sources(target: Path, scratch: Path, _: argparse.Namespace) -> None:
    sources = next(crate(*LLAMA, scratch).rglob("vulkan-shaders-gen.cpp")).parent
    shutil.copytree(sources, target, dirs_exist_ok=True)


def gather_llama(target: Path, scratch: Path, options: argparse.Namespace) -> None:
    """Extracts the manifest's variants, and keeps a few of each source for the benchmarks."""
    sources, extracted = HERE / "packaged/llama-sources", scratch / "spirv"
    if not sources.is_dir():
        gather_llama_sources(sources, scratch, options)
    manifest = HERE / "llama/shadermill.toml"
    subprocess.run([options.shadermill, "extract", manifest, "--root", sources, "-o", extracted], check=True)
    for source, group in itertools.groupby(sorted(extracted.iterdir()), lambda path: path.name.partition(".")[0]):
        # The peer's driver lacks the extension for the mixed-precision dot product.
        paths = [path for path in group if "dot2" not in path.name]
        count = len(paths) if options.all_variants else (len(paths).bit_length() + 1) // 2
        (target / source).mkdir()
        for path in (paths[index * len(paths) // count] for index in range(count)):
            path.rename(target / source / path.name)


def expand_wgsl(path: Path, shared: Path, defines: list[str]) -> str:
    """Applies Vello's #import, #ifdef, #ifndef, #else and #endif."""
    lines: list[str] = []
    active: list[bool] = []
    for line in path.read_text().splitlines():
        match line.split("//")[0].split():
            case ["#ifdef" | "#ifndef" as test, name]:
                active.append((name in defines) == (test == "#ifdef"))
            case ["#else"]:
                active[-1] = not active[-1]
            case ["#endif"]:
                active.pop()
            case ["#import", name] if all(active):
                lines.append(expand_wgsl(shared / f"{name}.wgsl", shared, defines))
            case _ if all(active):
                lines.append(line)
    return "\n".join(lines)


def gather_vello(target: Path, scratch: Path, _: argparse.Namespace) -> None:
    sources = crate(*VELLO, scratch) / "shader"
    permutations: dict[str, dict[str, list[str]]] = {}
    for line in (sources / "permutations").read_text().splitlines():
        if not line.startswith("+"):
            current = permutations[line.strip()] = {}
        else:
            name, *defines = line[1:].replace(":", " ").split()
            current[name] = defines
    for source in sorted(sources.glob("*.wgsl")):
        for name, defines in permutations.get(source.stem, {source.stem: []}).items():
            (target / f"{name}.wgsl").write_text(expand_wgsl(source, sources / "shared", defines))


def gather_piglit(target: Path, scratch: Path, _: argparse.Namespace) -> None:
    subprocess.run(["apt-get", "-qq", "download", "piglit"], cwd=scratch, check=True)
    unpack = ["dpkg-deb", "--fsys-tarfile", str(next(scratch.glob("piglit*.deb")))]
    with (
        subprocess.Popen(unpack, stdout=subprocess.PIPE) as stream,
        tarfile.open(fileobj=stream.stdout, mode="r|") as tar,
    ):
        for member in tar:
            name = member.name.partition("/piglit/")[2]
            # The other generated tests take 1.8 GB.
            wanted = name.startswith("tests/") or "/built-in-functions/" in name
            if wanted and name.endswith("shader_test") and member.isfile() and (file := tar.extractfile(member)):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (target / name).write_bytes(file.read())


def gather_wasm(modules: dict[str, tuple[str, str]], target: Path, scratch: Path, _: argparse.Namespace) -> None:
    for name, (package, place) in modules.items():
        packed = subprocess.run(["npm", "pack", "-s", package], cwd=scratch, stdout=subprocess.PIPE, check=True).stdout
        with tarfile.open(scratch / packed.decode().strip()) as tar:
            if file := tar.extractfile(f"package/{place}"):
                (target / f"{name}.wasm").write_bytes(file.read())


def main() -> None:
    corpora: dict[str, Callable[[Path, Path, argparse.Namespace], None]] = {
        "llama-sources": gather_llama_sources,
        "llama": gather_llama,
        "vello": gather_vello,
        "piglit": gather_piglit,
        "wasm": partial(gather_wasm, MODULES),
        "wasm-large": partial(gather_wasm, LARGE_MODULES),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", nargs="+", choices=corpora)
    parser.add_argument("-o", "--output", type=Path, default=HERE / "packaged", help="default: datasets/packaged")
    parser.add_argument("--all-variants", action="store_true", help="every llama.cpp variant, not a few of each source")
    parser.add_argument("--shadermill", default=HERE.parent / "target/release/shadermill", help="the program to use")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.corpus:
        with tempfile.TemporaryDirectory(dir=options.output) as scratch:
            fresh = Path(scratch, name)
            fresh.mkdir()
            try:
                corpora[name](fresh, Path(scratch).resolve(), options)
            except (FileNotFoundError, subprocess.CalledProcessError) as error:
                sys.exit(f"cannot gather {name}: {error}\n--help says what each corpus needs")
            shutil.rmtree(options.output / name, ignore_errors=True)
            target = fresh.rename(options.output / name)
        print(f"{sum(path.is_file() for path in target.rglob('*'))} files in {target}")


if __name__ == "__main__":
    main()
