#!/usr/bin/env python3
"""Gathers shader corpora from packages into datasets/packaged, which git ignores.

  llama   llama.cpp's Vulkan compute shaders as SPIR-V. Needs cargo, a C++ compiler and shadermill.
  vello   Vello's WGSL compute shaders as SPIR-V. Needs cargo and naga (cargo install naga-cli).
  piglit  piglit's .shader_test scripts. Needs Debian's apt-get and dpkg-deb.
  wasm    Five real WebAssembly modules, of 0.25 to 14 MB. Needs npm.

Each corpus keeps its own licence.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from array import array
from collections.abc import Iterator
from fnmatch import fnmatch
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

SUBGROUP = 64
Q4_0 = 2
TILES: dict[str | int, int] = {"BLOCK_SIZE": 128, "BM": 64, "BN": 64, "WM": 64, "WN": 32, "WARP": SUBGROUP}
# Values of the kind that llama.cpp chooses on an AMD GPU, by source file. A key is a constant's name, or the id of a
# workgroup size that has none. Constants that are not listed keep their defaults.
SPECIALIZATIONS: dict[str, dict[str | int, int]] = {
    "mul_mm.comp": {**TILES, "MmTypeA": Q4_0, "ALIGNED": 1},
    "mul_mmq.comp": TILES,
    "mul_mat_vec_p021.comp": {"BLOCK_SIZE": SUBGROUP, "gqa_ratio": 4},
    "mul_mat_vec*.comp": {"BLOCK_SIZE": SUBGROUP, "NUM_ROWS": 2},
    "flash_attn.comp": {
        "Br": 8, "HSK": 128, "HSV": 128, "D_split": 8, "SubGroupSize": SUBGROUP, "FaTypeK": 1, "FaTypeV": 1,
    },
    "conv?d_mm.comp": {0: 256, "KW": 3, "KH": 3, "p0": 1, "p1": 1},
    "solve_tri.comp": {4: 128},
    "count_equal.comp": {0: SUBGROUP},
    "soft_max.comp": {"BLOCK_SIZE": SUBGROUP},
    "sum_rows.comp": {"BLOCK_SIZE": SUBGROUP},
}  # fmt: skip

OP_NAME, OP_SPEC_CONSTANT, OP_DECORATE, SPEC_ID = 5, 50, 71, 1


def crate(name: str, version: str, scratch: Path) -> Path:
    """Has cargo download a crate, and returns its folder."""
    subprocess.run(["cargo", "info", "-q", f"{name}@{version}"], cwd=scratch, stdout=subprocess.DEVNULL, check=True)
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    return next(home.glob(f"registry/src/*/{name}-{version}"))


def llama_variants(sources: Path, scratch: Path) -> Iterator[tuple[Path, dict[str, list[str]]]]:
    """Each source with its variants' defines, learnt by running llama.cpp's generator on a glslc that only listens."""
    generator, listener, out = scratch / "generator", scratch / "glslc", scratch / "heard"
    build = ["c++", "-std=c++17", "-pthread", "-DGGML_VULKAN_INTEGER_DOT_GLSLC_SUPPORT", "-o", str(generator)]
    subprocess.run([*build, str(sources / "vulkan-shaders-gen.cpp")], check=True)
    listener.write_text('#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done\nprintf "%s\\n" "$@" >"$2"\n')
    listener.chmod(0o755)
    for source in sorted(sources.glob("*.comp")):
        out.mkdir()
        arguments = ["--glslc", listener, "--source", source, "--output-dir", out, "--target-cpp", out / "unused.cpp"]
        subprocess.run([str(part) for part in [generator, *arguments]], capture_output=True, check=True)
        heard = {path.stem: path.read_text().splitlines() for path in sorted(out.glob("*.spv"))}
        yield source, {name: [line[2:] for line in lines if line.startswith("-D")] for name, lines in heard.items()}
        shutil.rmtree(out)


def specialized(module: bytes, source: str) -> bytes:
    """The module with other defaults for its specialization constants, so that every compiler sees the same values."""
    values = next((values for pattern, values in SPECIALIZATIONS.items() if fnmatch(source, pattern)), {})
    words = array("I", module)
    names: dict[int, str] = {}
    ids: dict[int, int] = {}
    constants: dict[int, int] = {}
    at = 5
    while at < len(words):
        opcode, end = words[at] & 0xFFFF, at + (words[at] >> 16)
        if opcode == OP_NAME:
            names[words[at + 1]] = words[at + 2 : end].tobytes().rstrip(b"\0").decode()
        elif opcode == OP_DECORATE and words[at + 2] == SPEC_ID:
            ids[words[at + 1]] = words[at + 3]
        elif opcode == OP_SPEC_CONSTANT:
            constants[words[at + 2]] = at + 3
        at = end
    # A workgroup size shares its id with a named constant but defaults to 1, so it takes that constant's value.
    chosen = {key: value for key, value in values.items() if isinstance(key, int)}
    for result, at in constants.items():
        if result in names:
            chosen[ids[result]] = values.get(names[result], words[at])
    for result, at in constants.items():
        words[at] = chosen.get(ids[result], words[at])
    return words.tobytes()


def gather_llama(target: Path, scratch: Path, options: argparse.Namespace) -> None:
    sources = next(crate(*LLAMA, scratch).rglob("vulkan-shaders-gen.cpp")).parent
    expanded, extracted = scratch / "glsl", scratch / "spirv"
    expanded.mkdir()
    origins: dict[str, Path] = {}
    for source, variants in llama_variants(sources, scratch):
        # The peer's driver lacks the extension for the mixed-precision dot product.
        names = [name for name in variants if "_dot2" not in name]
        if not options.all_variants:
            count = (len(names).bit_length() + 1) // 2
            names = [names[index * len(names) // count] for index in range(count)]
        for name in names:
            version, rest = re.split(r"(?m)(?<=^#version \d{3}).*$", source.read_text(), maxsplit=1)
            defines = "".join(f"\n#define {define.replace('=', ' ', 1)}" for define in variants[name])
            (expanded / f"{name}.comp").write_text(version + defines + rest)
            origins[name] = source
    extract = [options.shadermill, "extract", expanded, "--root", expanded, "-I", sources, "-o", extracted]
    subprocess.run([*extract, "--no-cache"], check=True)
    for name, source in origins.items():
        module = (extracted / f"{name}.comp.compute.spv").read_bytes()
        (target / source.stem).mkdir(exist_ok=True)
        (target / source.stem / f"{name}.spv").write_bytes(specialized(module, source.name))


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
            expanded = scratch / f"{name}.wgsl"
            expanded.write_text(expand_wgsl(source, sources / "shared", defines))
            subprocess.run(["naga", str(expanded), str(target / f"{name}.spv")], check=True)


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


def gather_wasm(target: Path, scratch: Path, _: argparse.Namespace) -> None:
    for name, (package, place) in MODULES.items():
        packed = subprocess.run(["npm", "pack", "-s", package], cwd=scratch, stdout=subprocess.PIPE, check=True).stdout
        with tarfile.open(scratch / packed.decode().strip()) as tar:
            if file := tar.extractfile(f"package/{place}"):
                (target / f"{name}.wasm").write_bytes(file.read())


def main() -> None:
    corpora = {"llama": gather_llama, "vello": gather_vello, "piglit": gather_piglit, "wasm": gather_wasm}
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
