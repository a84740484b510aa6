#!/usr/bin/env python3
"""Prints the trip counts of small loops beside those of LLVM's scalar evolution, as Markdown.

The C is compiled as a shader would be: signed sums wrap, and a loop need not end. Both sides count back edges.
Exits with 1 if two constant answers contradict each other.
"""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import runs

# Each loop is C, then IR text with `;` for a new line. `leave X` is short for `if X; break 0; end_if`, and `stay X`
# for the same with the break in an else arm. Results and constants without a size have 32 bits, and compares 1.
# Both have n and m (signed), u and v (unsigned), b (8 bits), h (16 bits) and w (64 bits), and use i on every trip.
UP = "%i = phi 0 %j; %j = iadd %i 1"
LOOPS = [
    ("for (int i = 0; i < 10; i++)", f"{UP}; %c = ilt %i 10; stay %c"),
    ("for (int i = 0; i <= 10; i++)", f"{UP}; %c = ilt 10 %i; leave %c"),
    ("for (int i = 3; i < 100; i += 7)", "%i = phi 3 %j; %j = iadd %i 7; %c = ige %i 100; leave %c"),
    ("for (int i = 10; i > -5; i -= 2)", "%i = phi 10 %j; %j = isub %i 2; %c = ilt -5 %i; stay %c"),
    ("for (int i = 5; i < 5; i++)", "%i = phi 5 %j; %j = iadd %i 1; %c = ilt %i 5; stay %c"),
    ("for (int i = 0; i != 30; i += 3)", "%i = phi 0 %j; %j = iadd %i 3; %c = ine %i 30; stay %c"),
    ("for (int i = 0; i != 31; i += 3)", "%i = phi 0 %j; %j = iadd %i 3; %c = ine %i 31; stay %c"),
    ("for (int i = 0; i != 31; i += 2)", "%i = phi 0 %j; %j = iadd %i 2; %c = ine %i 31; stay %c"),
    ("for (unsigned i = 9; i < 10; i--)", "%i = phi 9 %j; %j = isub %i 1; %c = ult %i 10; stay %c"),
    (
        "for (int i = -2147483647 - 1; i < 2147483647; i++)",
        "%i = phi -2147483648 %j; %j = iadd %i 1; %c = ilt %i 2147483647; stay %c",
    ),
    ("for (int i = 0; i < n; i++)", f"{UP}; %c = ilt %i %n; stay %c"),
    ("for (int i = 0; i <= n; i++)", f"{UP}; %c = ige %n %i; stay %c"),
    ("for (int i = 0; i != n; i++)", f"{UP}; %c = ieq %i %n; leave %c"),
    ("for (int i = 0; ++i < n;)", f"{UP}; %c = ilt %j %n; stay %c"),
    ("for (int i = 0; i + 3 < n; i++)", f"{UP}; %k = iadd %i 3; %c = ilt %k %n; stay %c"),
    ("for (int i = m; i < n; i++)", "%i = phi %m %j; %j = iadd %i 1; %c = ilt %i %n; stay %c"),
    ("for (int i = n; i > 0; i--)", "%i = phi %n %j; %j = isub %i 1; %c = ilt 0 %i; stay %c"),
    ("for (int i = n; i >= 0; i--)", "%i = phi %n %j; %j = isub %i 1; %c = ige %i 0; stay %c"),
    ("for (int i = n; i != 0; i--)", "%i = phi %n %j; %j = isub %i 1; %c = ine %i 0; stay %c"),
    ("for (int i = n; i < n + 4; i++)", "%i = phi %n %j; %j = iadd %i 1; %k = iadd %n 4; %c = ilt %i %k; stay %c"),
    ("for (int i = 0; i < n; i += 4)", "%i = phi 0 %j; %j = iadd %i 4; %c = ilt %i %n; stay %c"),
    ("for (int i = 0; i < n; i += m)", "%i = phi 0 %j; %j = iadd %i %m; %c = ilt %i %n; stay %c"),
    ("for (int i = 0; i != n; i += 3)", "%i = phi 0 %j; %j = iadd %i 3; %c = ine %i %n; stay %c"),
    ("for (int i = 0; i != n; i += 2)", "%i = phi 0 %j; %j = iadd %i 2; %c = ine %i %n; stay %c"),
    ("for (int i = 0; i != 4 * n; i += 4)", "%i = phi 0 %j; %j = iadd %i 4; %k = imul %n 4; %c = ine %i %k; stay %c"),
    ("for (unsigned i = 0; i < u; i++)", f"{UP}; %c = ult %i %u; stay %c"),
    ("for (unsigned i = u; i < 64; i += 16)", "%i = phi %u %j; %j = iadd %i 16; %c = ult %i 64; stay %c"),
    ("for (unsigned i = u; i > v; i--)", "%i = phi %u %j; %j = isub %i 1; %c = ult %v %i; stay %c"),
    ("for (unsigned i = u; i >= 8; i -= 8)", "%i = phi %u %j; %j = isub %i 8; %c = uge %i 8; stay %c"),
    ("for (unsigned i = 0; i < (u & 15); i++)", f"{UP}; %k = iand %u 15; %c = ult %i %k; stay %c"),
    ("for (unsigned i = 0; i <= u / 4; i++)", f"{UP}; %k = udiv %u 4; %c = uge %k %i; stay %c"),
    ("for (int i = 0; i < (n < 8 ? n : 8); i++)", f"{UP}; %k = imin %n 8; %c = ilt %i %k; stay %c"),
    (
        "for (int i = n > 0 ? n : 0; i < 6; i++)",
        "%i = phi %positive %j; %j = iadd %i 1; %c = ilt %i 6; stay %c",
    ),
    ("for (int i = 0; i < n && i < 20; i++)", f"{UP}; %c = ilt %i %n; %d = ilt %i 20; %e:1 = iand %c %d; stay %e"),
    ("for (int i = 0; i < n; i++) if (i == m) break; else", f"{UP}; %c = ilt %i %n; stay %c; %d = ieq %i %m; leave %d"),
    (
        "for (int i = 0; i < 50; i++) if (!*out) break; else",
        f"{UP}; %c = ilt %i 50; stay %c; %k = load @1 4 space=shared; %d = ieq %k 0; leave %d",
    ),
    ("for (int i = 0; i < 4 || i < 9; i++)", f"{UP}; %c = ilt %i 4; %d = ilt %i 9; %e:1 = ior %c %d; stay %e"),
    (
        "for (long i = 0; i < w; i++)",
        "%i:64 = phi 0:64 %j; %j:64 = iadd %i 1:64; %c = ilt %i %w; stay %c",
    ),
    ("for (int i = 0; i < b; i++)", f"{UP}; %k = u2u %b; %c = ilt %i %k; stay %c"),
    (
        "for (unsigned char i = 0; i < b; i++)",
        "%i:8 = phi 0:8 %j; %j:8 = iadd %i 1:8; %c = ult %i %b; stay %c",
    ),
    (
        "for (unsigned char i = 250; i != 4; i++)",
        "%i:8 = phi 250:8 %j; %j:8 = iadd %i 1:8; %k = u2u %i; %c = ine %k 4; stay %c",
    ),
    (
        "for (short i = 0; i < 20000; i += 3)",
        "%i:16 = phi 0:16 %j; %j:16 = iadd %i 3:16; %k = i2i %i; %c = ilt %k 20000; stay %c",
    ),
    (
        "for (short i = 0; i < h; i++)",
        "%i:16 = phi 0:16 %j; %j:16 = iadd %i 1:16; %k = i2i %i; %l = i2i %h; %c = ilt %k %l; stay %c",
    ),
    (
        "for (unsigned char i = 0; i < u; i++)",
        "%i:8 = phi 0:8 %j; %j:8 = iadd %i 1:8; %k = u2u %i; %c = ult %k %u; stay %c",
    ),
    ("for (int i = 0; i < w; i++)", f"{UP}; %k:64 = i2i %i; %c = ilt %k %w; stay %c"),
    ("for (int i = 0; (unsigned char)i != 200; i++)", f"{UP}; %k:8 = u2u %i; %c = ine %k 200:8; stay %c"),
    (
        "for (int i = 0, k = 5000; i < k; i++, k--)",
        f"%k = phi 5000 %l; {UP}; %l = isub %k 1; %c = ilt %i %k; stay %c",
    ),
    ("for (int i = 0, k = n; i < k; i++, k--)", f"%k = phi %n %l; {UP}; %l = isub %k 1; %c = ilt %i %k; stay %c"),
    ("for (int i = 0, k = n; i != k; i++, k -= 2)", f"%k = phi %n %l; {UP}; %l = isub %k 2; %c = ine %i %k; stay %c"),
    ("for (int i = 0; 3 * i < 50; i++)", f"{UP}; %k = imul %i 3; %c = ilt %k 50; stay %c"),
    ("for (int i = 0; i * i < 200; i++)", f"{UP}; %k = imul %i %i; %c = ilt %k 200; stay %c"),
    ("for (int i = 0, k = 0; k < 90; k += i++)", f"%k = phi 0 %l; {UP}; %l = iadd %k %i; %c = ilt %k 90; stay %c"),
    ("for (int i = 0; i * i != 4000000; i++)", f"{UP}; %k = imul %i %i; %c = ine %k 4000000; stay %c"),
    ("for (int i = 1; i < 1000; i *= 3)", "%i = phi 1 %j; %j = imul %i 3; %c = ilt %i 1000; stay %c"),
    ("for (unsigned i = 256; i > 0; i >>= 1)", "%i = phi 256 %j; %j = ushr %i 1; %c = ult 0 %i; stay %c"),
    ("for (unsigned i = u; i != 0; i >>= 1)", "%i = phi %u %j; %j = ushr %i 1; %c = ine %i 0; stay %c"),
    ("for (int i = n; i > 0; i >>= 1)", "%i = phi %n %j; %j = ishr %i 1; %c = ilt 0 %i; stay %c"),
    ("for (unsigned i = u; i != 0; i <<= 2)", "%i = phi %u %j; %j = ishl %i 2; %c = ine %i 0; stay %c"),
    ("for (unsigned i = u; i != 0; i /= 10)", "%i = phi %u %j; %j = udiv %i 10; %c = ine %i 0; stay %c"),
    ("for (unsigned i = 1; i < u; i *= 2)", "%i = phi 1 %j; %j = imul %i 2; %c = ult %i %u; stay %c"),
    ("for (float i = 0; i < 3; i += 0.1f)", "%i = phi 0.0 %j; %j = fadd %i 0.1; %c = flt %i 3.0; stay %c"),
    ("for (float i = 0; i < 1; i += 0.01f)", "%i = phi 0.0 %j; %j = fadd %i 0.01; %c = flt %i 1.0; stay %c"),
]

PARAMETERS = "volatile long *out, int n, int m, unsigned u, unsigned v, unsigned char b, short h, long w"
INPUTS = {"n": 32, "m": 32, "u": 32, "v": 32, "b": 8, "h": 16, "w": 64}
PASSES = "mem2reg,simplifycfg,instcombine<no-verify-fixpoint>,loop-simplify,print<scalar-evolution>"
RANKS = ["none", "conditional", "symbolic", "exact"]


@dataclass
class Answer:
    """`conditional` is a symbolic count that holds under a stated condition. `exact` without `most` is infinite."""

    kind: str
    most: int | None

    def __str__(self) -> str:
        if self.kind == "exact":
            return "infinite" if self.most is None else str(self.most)
        return self.kind + ("" if self.most is None else f", at most {self.most}")

    def lacks(self, other: "Answer") -> bool:
        is_looser = other.most is not None and (self.most is None or self.most > other.most)
        return RANKS.index(self.kind) < RANKS.index(other.kind) or is_looser

    def contradicts(self, other: "Answer") -> bool:
        return self.kind == "exact" and other.most is not None and (self.most is None or self.most > other.most)


def ir_text(body: str) -> str:
    body = re.sub(r"(?<= )-?[\d.]+(?=[ ;])", r"\g<0>:32", body)
    body = re.sub(r"(%\w+) = (?=[iuf](lt|ge|eq|ne) )", r"\1:1 = ", body)
    body = re.sub(r"(%\w+) = ", r"\1:32 = ", body)
    body = re.sub(r"leave (%\w+)", r"if \1; break 0; end_if", body)
    body = re.sub(r"stay (%\w+)", r"if \1; else; break 0; end_if", body)
    lines = ["shadermill-ir 1", "variable space=push", "variable space=shared size=8"]
    for place, (name, bits) in enumerate(INPUTS.items()):
        lines.append(f"%{name}:{bits} = load @0 {8 * place}:32 space=push read_only=true")
    lines += ["%positive:32 = imax %n 0:32", "loop hint=never", *body.split("; "), "store @1 0:32 %i space=shared"]
    return "\n".join([*lines, "end_loop", ""])


def ask_shadermill(shadermill: str, body: str, path: Path) -> Answer:
    path.write_text(ir_text(body))
    # Nothing reads the store that keeps the loop alive.
    command = [shadermill, "show", str(path), "--loops", "--disable", "unread"]
    shown = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    # A loop that is never entered may be gone before it is analyzed.
    trips = [*re.findall(r"trips: (.*)", shown), "0"][0]
    if trips.isdigit() or trips == "infinite":
        return Answer("exact", int(trips) if trips.isdigit() else None)
    most = re.search(r"at most (\d+)", trips)
    kind = "none" if re.match("at most|unknown", trips) else "conditional" if "finite if" in trips else "symbolic"
    return Answer(kind, int(most[1]) if most else None)


def ask_llvm() -> list[Answer]:
    source = "".join(f"void f{index}({PARAMETERS}) {{ {loop} *out = i; }}\n" for index, (loop, _) in enumerate(LOOPS))
    clang = "clang-19 -xc - -S -emit-llvm -o - -w -fwrapv -fno-finite-loops -Xclang -disable-O0-optnone".split()
    module = subprocess.run(clang, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    opt = ["opt-19", "-disable-output", f"-passes={PASSES}"]
    printed = subprocess.run(opt, input=module, capture_output=True, text=True, check=True).stderr
    answers = []
    for part in printed.split("Determining loop execution counts")[1:]:
        most = re.search(r"constant max backedge-taken count is i(\d+) (-?\d+)", part)
        count = re.search(r"[:>] backedge-taken count is (i\d+ -?\d+$)?", part, flags=re.MULTILINE)
        without_count = "conditional" if "Predicated backedge-taken count is" in part else "none"
        kind = without_count if not count else "exact" if count[1] else "symbolic"
        answers.append(Answer(kind, int(most[2]) % 2 ** int(most[1]) if most else None))
    return answers


def main() -> None:
    options = runs.parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ours = [ask_shadermill(options.shadermill, body, Path(scratch) / "loop.ir") for _, body in LOOPS]
    verdicts = []
    print("| Loop | Shadermill | LLVM | |\n|---|---|---|---|")
    for (loop, _), own, peer in zip(LOOPS, ours, ask_llvm(), strict=True):
        verdict = "behind" if own.lacks(peer) else "ahead" if peer.lacks(own) else "equal"
        verdicts.append("contradictory" if own.contradicts(peer) or peer.contradicts(own) else verdict)
        print("| `" + loop.replace("|", r"\|") + f"` | {own} | {peer} | {verdicts[-1]} |")
    totals = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in ["equal", "ahead", "behind"])
    print(f"\n{len(LOOPS)} loops: {totals}.")
    sys.exit("contradictory" in verdicts)


if __name__ == "__main__":
    main()
