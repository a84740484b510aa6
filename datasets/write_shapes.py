#!/usr/bin/env python3
"""Writes programs of shapes that could take a compiler quadratic time, as SPIR-V and as WebAssembly.

Each has about SIZE instructions. NAME.divergent.spv starts from the lane's number and NAME.uniform.spv from the
workgroup's, so the one takes exec masks and VGPRs, and the other branches and SGPRs.
"""

import argparse
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# A program is a list of statements on numbered 32-bit variables and one buffer. Variable 0 starts as the input.
#   set V K           V = K                    if V K ... [else ...] end    if V > K
#   add|mul|xor V A B V = A op B               loop ... end                 for ever
#   step V A K        V = A + K                break V K, continue V K      if V > K, in the innermost loop
#   load V A K        V = buffer[A + K]        return V K                   if V > K
#   store V A K       buffer[A + K] = V        switch V N, N of: case ...   then end
#   call V            V = f(V)
Statement = tuple[Any, ...]
Shape = Callable[[int], Iterator[Statement]]
SHAPES: dict[str, tuple[int, Shape]] = {}
END: Statement = ("end",)


def shape(instructions_each: int) -> Callable[[Shape], Shape]:
    """Registers a generator of n parts, each of about so many instructions."""

    def register(function: Shape) -> Shape:
        SHAPES[function.__name__] = (instructions_each, function)
        return function

    return register


def load_all(count: int) -> Iterator[Statement]:
    yield from (("load", k, 0, 8 * k) for k in range(1, count + 1))


def store_all(count: int) -> Iterator[Statement]:
    yield from (("store", k, 0, 8 * k + 4) for k in range(1, count + 1))


@shape(3)
def long_block(n: int) -> Iterator[Statement]:
    yield from load_all(2)
    for k in range(n):
        yield from [("mul", 1, 1, 2), ("step", 2, 2, k + 1), ("xor", 2, 2, 1)]
    yield from store_all(2)


@shape(4)
def loads_and_stores(n: int) -> Iterator[Statement]:
    for k in range(n):
        yield from [("load", 1, 0, 3 * k), ("load", 2, 1, k), ("store", 2, 0, 3 * k + 1)]


@shape(2)
def stores(n: int) -> Iterator[Statement]:
    yield from (("store", 0, 0, 2 * k) for k in range(n))


@shape(8)
def high_pressure(n: int) -> Iterator[Statement]:
    yield from load_all(n)
    yield from store_all(n)


@shape(12)
def many_variables(n: int) -> Iterator[Statement]:
    for k in range(1, n + 1):
        yield from [("load", k, k - 1, k), ("if", k, k), ("store", k, 0, k), ("mul", k, k, k), END]
    yield ("store", n, 0, 0)


@shape(10)
def phis_of_an_if(n: int) -> Iterator[Statement]:
    yield from [*load_all(n), ("if", 0, 7)]
    yield from (("mul", k, k, k - 1) for k in range(1, n + 1))
    yield from [END, *store_all(n)]


def phi_chain(n: int, update: Callable[[int], Statement]) -> Iterator[Statement]:
    yield from (("set", k, k * k) for k in range(1, n + 1))
    yield from [("loop",), ("step", 0, 0, 1), ("break", 0, 1000)]
    yield from (update(k) for k in range(n, 0, -1))
    yield from [("store", n, 0, 0), END]


@shape(8)
def phis_that_wrap_around(n: int) -> Iterator[Statement]:
    return phi_chain(n, lambda k: ("step", k, k - 1, 1))


@shape(8)
def phis_of_polynomials(n: int) -> Iterator[Statement]:
    return phi_chain(n, lambda k: ("add", k, k, k - 1))


@shape(8)
def phis_of_products(n: int) -> Iterator[Statement]:
    return phi_chain(n, lambda k: ("mul", k, k, k - 1))


@shape(8)
def phis_fed_by_a_load(n: int) -> Iterator[Statement]:
    return phi_chain(n, lambda k: ("xor", k, k, k - 1) if k > 1 else ("load", 1, 0, 0))


@shape(12)
def phis_of_branches_in_a_loop(n: int) -> Iterator[Statement]:
    yield from [*load_all(n), ("loop",)]
    for k in range(1, n + 1):
        yield from [("if", k, k), ("load", k, k - 1, 0), END]
    yield from [("break", n, 7), END, ("store", n, 0, 0)]


@shape(10)
def branches_in_a_row(n: int) -> Iterator[Statement]:
    yield from load_all(1)
    for k in range(n):
        yield from [("if", 1, k), ("load", 1, 1, k), ("else",), ("store", 1, 0, k), END]
    yield from store_all(1)


@shape(4)
def selects_in_a_row(n: int) -> Iterator[Statement]:
    yield from load_all(2)
    for k in range(n):
        yield from [("if", 1, k), ("mul", 1, 1, 2), END]
    yield from store_all(1)


@shape(20)
def nested_ifs(n: int) -> Iterator[Statement]:
    yield from load_all(1)
    for k in range(n):
        yield from [("if", 1, k), ("load", 1, 1, k)]
    for k in range(n):
        yield from [END, ("store", 1, 0, k)]


@shape(20)
def chain_of_else_ifs(n: int) -> Iterator[Statement]:
    yield from load_all(1)
    for k in range(n):
        yield from [("if", 1, n - k), ("load", 1, 0, k), ("else",)]
    yield from [*[END] * n, *store_all(1)]


@shape(25)
def nested_loops(n: int) -> Iterator[Statement]:
    yield from [*load_all(1), *[("loop",)] * n]
    for k in range(n):
        yield from [("load", 1, 1, k), ("break", 1, k), END]
    yield from store_all(1)


@shape(25)
def nested_counted_loops(n: int) -> Iterator[Statement]:
    for k in range(1, n + 1):
        yield from [("set", k, 0), ("loop",), ("break", k, 1 + k % 50), ("store", k, 0, k)]
    for k in range(n, 0, -1):
        yield from [("step", k, k, 1), END]


@shape(16)
def loops_in_a_row(n: int) -> Iterator[Statement]:
    yield from load_all(1)
    for k in range(n):
        yield from [("loop",), ("load", 1, 1, k), ("break", 1, k), END]
    yield from store_all(1)


@shape(10)
def counted_loops_in_a_row(n: int) -> Iterator[Statement]:
    for k in range(n):
        yield from [("set", 1, 0), ("loop",), ("break", 1, 1000), ("store", 0, 1, k), ("step", 1, 1, 1), END]


@shape(10)
def breaks(n: int) -> Iterator[Statement]:
    yield from [*load_all(1), ("loop",)]
    for k in range(n):
        yield from [("load", 1, 1, k), ("break", 1, k)]
    yield from [END, *store_all(1)]


@shape(20)
def continues(n: int) -> Iterator[Statement]:
    yield from [*load_all(1), ("loop",), ("break", 1, 1 << 30)]
    for k in range(n):
        yield from [("load", 1, 1, k), ("continue", 1, k)]
    yield from [END, *store_all(1)]


@shape(20)
def breaks_from_nested_ifs(n: int) -> Iterator[Statement]:
    yield from [*load_all(1), ("loop",)]
    for k in range(n):
        yield from [("load", 1, 1, k), ("break", 1, 1000 + k), ("if", 1, k)]
    yield from [*[END] * n, END, *store_all(1)]


@shape(20)
def early_returns(n: int) -> Iterator[Statement]:
    yield from load_all(1)
    for k in range(n):
        yield from [("store", 1, 0, k), ("load", 1, 1, k), ("return", 1, k)]


@shape(20)
def big_switch(n: int) -> Iterator[Statement]:
    yield from [*load_all(1), ("switch", 1, n)]
    for k in range(n):
        yield from [("case",), ("load", 1, 0, k)]
    yield from [END, *store_all(1)]


@shape(16)
def values_live_across_calls(n: int) -> Iterator[Statement]:
    for k in range(1, n + 1):
        yield from [("load", k, 0, 8 * k), ("if", k, 7), ("call", 0), END]
    yield from store_all(n)


def variable_count(program: list[Statement]) -> int:
    return 1 + max(int(statement[1]) for statement in program if len(statement) > 1)


def wat(program: list[Statement]) -> str:
    lines: list[str] = []
    # The kind of each open construct, as WebAssembly counts them.
    around: list[str] = []
    for kind, *numbers in program:
        v, a, k = [*numbers, 0, 0, 0][:3]
        test = f"local.get {v} i32.const {a} i32.gt_u"
        match kind:
            case "set":
                lines.append(f"i32.const {a} local.set {v}")
            case "add" | "mul" | "xor":
                lines.append(f"local.get {a} local.get {k} i32.{kind} local.set {v}")
            case "step":
                lines.append(f"local.get {a} i32.const {k} i32.add local.set {v}")
            case "load":
                lines.append(f"local.get {a} i32.load offset={4 * k} local.set {v}")
            case "store":
                lines.append(f"local.get {a} local.get {v} i32.store offset={4 * k}")
            case "call":
                lines.append(f"local.get {v} call $f local.set {v}")
            case "if":
                lines.append(f"{test} if")
                around.append("if")
            case "else":
                lines.append("else")
            case "loop":
                lines.append("block loop")
                around += ["exit", "loop"]
            case "break" | "continue":
                depth = next(depth for depth, outer in enumerate(reversed(around)) if outer == "loop")
                lines.append(f"{test} br_if {depth + (kind == 'break')}")
            case "return":
                lines.append(f"{test} if return end")
            case "switch":
                lines.append(f"{'block ' * (a + 1)} local.get {v} br_table {' '.join(map(str, range(a + 1)))}")
                around += ["switch", *["case"] * a]
                cases = a
            case "case":
                lines.append(f"br {cases} end")
                cases -= 1
                around.pop()
            case "end" if around.pop() == "loop":
                lines.append("br 0 end end")
                around.pop()
            case _:
                lines.append("end")
    locals_ = " ".join(["i32"] * (variable_count(program) - 1))
    callee = "(func $f (param i32) (result i32) local.get 0 i32.load)"
    return "\n".join([f"(module (memory 1) {callee} (func (param i32) (local {locals_})", *lines, "))\n"])


class Spirv:
    """A compute shader as glslang would write it, with a load or store for each use of a variable."""

    OPCODES = dict(
        MemoryModel=14, EntryPoint=15, ExecutionMode=16, Capability=17, TypeVoid=19, TypeBool=20, TypeInt=21,
        TypeVector=23, TypeRuntimeArray=29, TypeStruct=30, TypePointer=32, TypeFunction=33, Constant=43, Function=54,
        FunctionParameter=55, FunctionEnd=56, FunctionCall=57, Variable=59, Load=61, Store=62, AccessChain=65,
        Decorate=71, MemberDecorate=72, CompositeExtract=81, add=128, mul=132, UGreaterThan=172, xor=198,
        LoopMerge=246, SelectionMerge=247, Label=248, Branch=249, BranchConditional=250, Switch=251, Return=253,
        ReturnValue=254,
    )  # fmt: skip
    INPUT, FUNCTION, STORAGE_BUFFER = 1, 7, 12

    def __init__(self, program: list[Statement], builtin: int) -> None:
        self.bound = 1
        self.head: list[int] = []
        self.globals: list[int] = []
        self.code: list[int] = []
        self.constants: dict[int, int] = {}
        # The kind of each open construct, its merge block, and the blocks that are still to start.
        self.around: list[tuple[str, int, list[int]]] = []
        self.loops: list[tuple[int, int]] = []
        void, self.bool, self.int = self.declare("TypeVoid"), self.declare("TypeBool"), self.declare("TypeInt", 32, 0)
        vector, array = self.declare("TypeVector", self.int, 3), self.declare("TypeRuntimeArray", self.int)
        block = self.declare("TypeStruct", array)
        self.element = self.declare("TypePointer", self.STORAGE_BUFFER, self.int)
        local = self.declare("TypePointer", self.FUNCTION, self.int)
        self.buffer, source = self.variable(self.STORAGE_BUFFER, block), self.variable(self.INPUT, vector)

        self.callee = self.value("Function", self.int, 0, self.declare("TypeFunction", self.int, self.int))
        parameter = self.value("FunctionParameter", self.int)
        self.emit("Label", self.fresh())
        self.emit("ReturnValue", self.value("Load", self.int, self.address(parameter, 0)))
        self.emit("FunctionEnd")

        main = self.value("Function", void, 0, self.declare("TypeFunction", void))
        self.emit("Label", self.fresh())
        self.variables = [self.value("Variable", local, self.FUNCTION) for _ in range(variable_count(program))]
        self.put(0, self.value("CompositeExtract", self.int, self.value("Load", vector, source), 0))
        for kind, *numbers in program:
            self.statement(kind, *numbers)
        self.emit("Return")
        self.emit("FunctionEnd")

        self.emit("Capability", 1, to=self.head)
        self.emit("MemoryModel", 0, 1, to=self.head)
        self.emit("EntryPoint", 5, main, int.from_bytes(b"main", "little"), 0, source, to=self.head)
        self.emit("ExecutionMode", main, 17, 64, 1, 1, to=self.head)
        self.emit("MemberDecorate", block, 0, 35, 0, to=self.head)
        for decoration in [(array, 6, 4), (block, 2), (self.buffer, 33, 0), (self.buffer, 34, 0)]:
            self.emit("Decorate", *decoration, to=self.head)
        self.emit("Decorate", source, 11, builtin, to=self.head)

    def binary(self) -> bytes:
        words = [0x07230203, 0x10300, 0, self.bound, 0, *self.head, *self.globals, *self.code]
        return struct.pack(f"<{len(words)}I", *words)

    def fresh(self) -> int:
        self.bound += 1
        return self.bound - 1

    def emit(self, name: str, *operands: int, to: list[int] | None = None) -> None:
        (self.code if to is None else to).extend([len(operands) + 1 << 16 | self.OPCODES[name], *operands])

    def declare(self, name: str, *operands: int) -> int:
        self.emit(name, result := self.fresh(), *operands, to=self.globals)
        return result

    def value(self, name: str, result_type: int, *operands: int, to: list[int] | None = None) -> int:
        self.emit(name, result_type, result := self.fresh(), *operands, to=to)
        return result

    def variable(self, storage: int, pointee: int) -> int:
        return self.value("Variable", self.declare("TypePointer", storage, pointee), storage, to=self.globals)

    def constant(self, number: int) -> int:
        if number not in self.constants:
            self.constants[number] = self.value("Constant", self.int, number % 2**32, to=self.globals)
        return self.constants[number]

    def get(self, variable: int) -> int:
        return self.value("Load", self.int, self.variables[variable])

    def put(self, variable: int, value: int) -> None:
        self.emit("Store", self.variables[variable], value)

    def address(self, base: int, offset: int) -> int:
        index = self.value("add", self.int, base, self.constant(offset))
        return self.value("AccessChain", self.element, self.buffer, self.constant(0), index)

    def jump(self, target: int, next_block: int) -> None:
        self.emit("Branch", target)
        self.emit("Label", next_block)

    def branch(self, variable: int, threshold: int, otherwise: int, merge: int) -> None:
        condition = self.value("UGreaterThan", self.bool, self.get(variable), self.constant(threshold))
        self.emit("SelectionMerge", merge, 0)
        self.emit("BranchConditional", condition, then := self.fresh(), otherwise)
        self.emit("Label", then)

    def statement(self, kind: str, v: int = 0, a: int = 0, k: int = 0) -> None:
        match kind:
            case "set":
                self.put(v, self.constant(a))
            case "add" | "mul" | "xor":
                self.put(v, self.value(kind, self.int, self.get(a), self.get(k)))
            case "step":
                self.put(v, self.value("add", self.int, self.get(a), self.constant(k)))
            case "load":
                self.put(v, self.value("Load", self.int, self.address(self.get(a), k)))
            case "store":
                self.emit("Store", self.address(self.get(a), k), self.get(v))
            case "call":
                self.put(v, self.value("FunctionCall", self.int, self.callee, self.get(v)))
            case "if":
                merge, otherwise = self.fresh(), self.fresh()
                self.branch(v, a, otherwise, merge)
                self.around.append((kind, merge, [otherwise]))
            case "loop":
                header, body, latch, merge = (self.fresh() for _ in range(4))
                self.jump(header, header)
                self.emit("LoopMerge", merge, latch, 0)
                self.jump(body, body)
                self.around.append((kind, merge, [header, latch]))
                self.loops.append((merge, latch))
            case "break" | "continue" | "return":
                self.branch(v, a, merge := self.fresh(), merge)
                self.emit(*("Return",) if kind == "return" else ("Branch", self.loops[-1][kind == "continue"]))
                self.emit("Label", merge)
            case "switch":
                selector, merge, cases = self.get(v), self.fresh(), [self.fresh() for _ in range(a)]
                self.emit("SelectionMerge", merge, 0)
                self.emit("Switch", selector, default := self.fresh(), *(x for case in enumerate(cases) for x in case))
                self.emit("Label", default)
                self.around.append((kind, merge, cases[::-1]))
            case "else" | "case":
                self.jump(self.around[-1][1], self.around[-1][2].pop())
            case _:
                self.end(*self.around.pop())

    def end(self, kind: str, merge: int, blocks: list[int]) -> None:
        if kind == "loop":
            self.jump(blocks[1], blocks[1])
            self.jump(blocks[0], merge)
            self.loops.pop()
        else:
            for block in [*blocks, merge]:
                self.jump(merge, block)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("size", type=int)
    parser.add_argument("shapes", nargs="*", metavar="shape", help=f"default: all of {', '.join(SHAPES)}")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.shapes or SHAPES:
        instructions_each, generate = SHAPES[name]
        program = list(generate(max(options.size // instructions_each, 1)))
        (options.folder / f"{name}.module.wat").write_text(wat(program))
        for variant, builtin in [("divergent", 27), ("uniform", 26)]:
            (options.folder / f"{name}.{variant}.spv").write_bytes(Spirv(program, builtin).binary())


if __name__ == "__main__":
    main()
