#!/usr/bin/env python3
"""Plants faults in the SPIR-V reader, and prints which of them `verify` catches alone and which with --against radv.

It builds one unoptimized copy of Shadermill, in which a variable picks the fault. Exits with 1 unless each is caught.
Needs the environment of install-peers.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import runs

ROOT = Path(__file__).resolve().parent.parent
SHADER = """#version 450
layout(location = 0) centroid in vec3 normal;
layout(location = 1) in vec3 tangent;
layout(location = 2) flat in ivec2 numbers;
layout(binding = 0, row_major) uniform Scene { mat3 turn; };
layout(location = 0) out vec4 first;
layout(location = 1) out vec4 second;
layout(location = 2) out ivec4 third;
void main() {
    first = vec4(cross(normal, tangent), smoothstep(-2.0, 2.0, tangent.x));
    second = vec4(turn * reflect(normal, tangent), mod(tangent.y, 0.75));
    third = ivec4(-abs(numbers.x) >> 3, min(uint(-numbers.x), uint(numbers.y)), 0, 0);
}
"""


@dataclass
class Fault:
    name: str
    file: str
    # The text before an expression, the expression, and what takes its place.
    before: str
    right: str
    wrong: str


FAULTS = [
    Fault("`cross` has the wrong sign", "glsl.rs", "let [a, b] = ", "[(1, 2), (2, 1)]", "[(2, 1), (1, 2)]"),
    Fault("`smoothstep` has a wrong factor", "glsl.rs", "self.polynomial(t, &[-2.0, ", "3.0", "3.01"),
    Fault("`reflect` goes half the way", "glsl.rs", "let twice = self.scaled(cosine, ", "2.0", "1.0"),
    Fault("An unsigned minimum is signed", "glsl.rs", "Glsl::UMin => ", "Op::Umin", "Op::Imin"),
    Fault("`mod` rounds toward zero", "arithmetic.rs", "if op == Spv::FMod { ", "Op::Ffloor", "Op::Ftrunc"),
    Fault("An arithmetic shift is logical", "arithmetic.rs", "Spv::ShiftRightArithmetic => (", "Op::Ishr", "Op::Ushr"),
    Fault("`RowMajor` is ignored", "decoration.rs", "RowMajor => ", "Qualifiers::ROW_MAJOR", "Qualifiers::empty()"),
    Fault("`Centroid` is ignored", "decoration.rs", "Centroid => ", "Qualifiers::CENTROID", "Qualifiers::empty()"),
]


def build(copy: Path, target: Path) -> Path:
    left_out = shutil.ignore_patterns("target", "peers", "packaged", ".git")
    shutil.copytree(ROOT, copy, ignore=left_out)
    for number, fault in enumerate(FAULTS):
        path = copy / "src/front/spirv" / fault.file
        if (text := path.read_text()).count(fault.before + fault.right) != 1:
            sys.exit(f"{fault.file} has no one place for: {fault.name}")
        choice = f'(if std::env::var("FAULT") == Ok("{number}".into()) {{ {fault.wrong} }} else {{ {fault.right} }})'
        path.write_text(text.replace(fault.before + fault.right, fault.before + choice))
    # Another name, so that the checkout's program stays as it is.
    manifest = copy / "Cargo.toml"
    manifest.write_text(manifest.read_text() + '\n[[example]]\nname = "planted"\npath = "src/main.rs"\n')
    command = ["cargo", "quick", "--quiet", "--example", "planted", "--target-dir", str(target)]
    result = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return target / "debug/examples/planted"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target-dir", type=os.path.abspath, default=ROOT / "target", help="cargo's; default: target")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        program = build(Path(scratch) / "copy", Path(options.target_dir))
        (Path(scratch) / "a.frag").write_text(SHADER)

        def verdict(fault: object, *more: str) -> str:
            command = [str(program), "verify", "a.frag", "--no-cache", "--effort", "1", *more]
            environment = os.environ | {"FAULT": str(fault)}
            result = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
            return "passes" if "1 passed" in result.stdout else "caught" if "mismatch" in result.stdout else "error"

        names = {number: fault.name for number, fault in enumerate(FAULTS)} | {-1: "None"}
        rows = [[name, verdict(number), verdict(number, "--against", "radv")] for number, name in names.items()]
    runs.print_table(["Fault", "`verify`", "`--against radv`"], rows, texts=3)
    sys.exit([row[2] for row in rows] != ["caught"] * len(FAULTS) + ["passes"])


if __name__ == "__main__":
    main()
