#!/usr/bin/env python3
"""Checks a SPIR-V module against rules of SPIR-V and Vulkan that spirv-val does not check.

Given the module that it was made from too, it checks what an optimizer must not lose. It prints each fault, and exits
with 1 if there is any. It needs spirv-dis, and no package of Python.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HANDLES = {"OpTypeImage", "OpTypeSampler", "OpTypeSampledImage"}
DESCRIPTOR_CLASSES = {"UniformConstant", "Uniform", "StorageBuffer"}
CHAINS = {"OpAccessChain", "OpInBoundsAccessChain"}
# What leads from a descriptor's variable to an access, without being one.
STEPS = CHAINS | {"OpCopyObject", "OpSampledImage", "OpImage", "OpImageTexelPointer"}
WORD = re.compile(r'"(?:[^"\\]|\\.)*"|\S+|\n', re.DOTALL)


@dataclass
class Instruction:
    op: str
    # Its id, or the empty string.
    result: str
    # The result's type comes first, if it has one.
    operands: list[str]
    # The label of its block, or the empty string outside blocks.
    block: str

    def ids(self) -> list[str]:
        return [word for word in self.operands if word.startswith("%")]


class Module:
    def __init__(self, path: Path) -> None:
        command = ["spirv-dis", "--raw-id", "--no-indent", "--no-header", str(path)]
        text = subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")
        self.instructions: list[Instruction] = []
        words: list[str] = []
        block = ""
        for word in WORD.findall(text):
            if word != "\n":
                words.append(word)
            elif words:
                result = words[0] if words[0].startswith("%") else ""
                op, *operands = words[2:] if result else words
                block = {"OpLabel": result, "OpFunctionEnd": ""}.get(op, block)
                self.instructions.append(Instruction(op, result, operands, block))
                words = []
        self.code = [it for it in self.instructions if it.block]
        self.definitions = {it.result: it for it in self.instructions if it.result}
        self.capabilities = {it.operands[0] for it in self.each("OpCapability")}
        self.non_uniform = self.decorated("NonUniform")

    def each(self, op: str) -> list[Instruction]:
        return [it for it in self.instructions if it.op == op]

    def decorated(self, decoration: str) -> set[str]:
        return {it.operands[0] for it in self.each("OpDecorate") if it.operands[1] == decoration}

    def type_of(self, value: str) -> Instruction:
        """The declaration of a value's type. For any other id, its own."""
        definition = self.definitions[value]
        has_type = definition.operands and not definition.op.startswith("OpType")
        return self.definitions.get(definition.operands[0], definition) if has_type else definition

    def is_handle(self, value: str) -> bool:
        return self.definitions[value].op not in HANDLES and self.type_of(value).op in HANDLES

    def is_step(self, it: Instruction) -> bool:
        return it.op in STEPS or it.op == "OpLoad" and self.is_handle(it.result)

    def descriptors(self, value: str) -> Iterator[tuple[str, bool]]:
        """Each array of descriptors that a value is taken from at run time, and whether a step on the way is marked."""
        it = self.definitions[value]
        if not self.is_step(it):
            return
        is_marked = value in self.non_uniform
        base = self.definitions[it.operands[1]]
        if it.op in CHAINS and base.op == "OpVariable" and base.operands[1] in DESCRIPTOR_CLASSES and it.operands[2:]:
            is_array = "Array" in self.definitions[self.type_of(base.result).operands[1]].op
            if is_array and self.definitions[it.operands[2]].op != "OpConstant":
                yield base.result, is_marked or it.operands[2] in self.non_uniform
            return
        for source in it.operands[1:3] if it.op == "OpSampledImage" else it.operands[1:2]:
            for variable, was_marked in self.descriptors(source):
                yield variable, is_marked or was_marked

    def accesses(self) -> Iterator[tuple[Instruction, str, str, bool]]:
        """Each access to an array of descriptors, with its operand and what `descriptors` says of that."""
        for it in self.code:
            if it.op in ("OpLoad", "OpStore") or it.op.startswith(("OpImage", "OpAtomic")):
                operand = it.operands[1 if it.result else 0]
                for variable, is_marked in [] if self.is_step(it) else self.descriptors(operand):
                    yield it, operand, variable, is_marked

    def relaxed_signedness(self) -> set[str]:
        found = set()
        for value in self.decorated("RelaxedPrecision"):
            ty = self.type_of(value)
            while ty.op in ("OpTypeVector", "OpTypeArray", "OpTypePointer"):
                ty = self.definitions[ty.ids()[0]]
            if ty.op == "OpTypeInt":
                found.add("signed" if ty.operands[1] == "1" else "unsigned")
        return found


def faults_of(module: Module) -> Iterator[str]:
    """By the universal rules of SPIR-V, 2.16.1, and by Vulkan's for descriptors that are not uniform."""
    has_variable_pointers = any(name.startswith("VariablePointers") for name in module.capabilities)
    are_handles_values = "BindlessTextureNV" in module.capabilities
    for it in module.code:
        if it.op.startswith("OpExtInst"):
            continue
        for operand in it.ids():
            source = module.definitions[operand]
            if module.is_handle(operand) and not are_handles_values:
                if it.op in ("OpPhi", "OpSelect", "OpStore"):
                    yield f"{it.op} is given the image or sampler {operand}"
                elif source.block not in ("", it.block):
                    yield f"the image or sampler {operand} is used outside its block"
            if source.op == "OpImageTexelPointer" and not it.op.startswith("OpAtomic"):
                yield f"{it.op} is given the texel pointer {operand}"
        if it.op in ("OpPhi", "OpSelect") and not has_variable_pointers:
            ty = module.type_of(it.result)
            if ty.op == "OpTypePointer" and ty.operands[0] != "PhysicalStorageBuffer":
                yield f"{it.op} chooses the logical pointer {it.result}"
    for it, operand, _, is_marked in module.accesses():
        if is_marked and operand not in module.non_uniform:
            yield f"the operand {operand} of {it.op} lacks NonUniform"


def losses(original: Module, module: Module) -> Iterator[str]:
    """The variables of both must have the same ids, and the module must not have been stripped."""
    # SPIR-V 2.14: a relaxed integer is extended by the signedness of its type.
    for signedness in module.relaxed_signedness() - original.relaxed_signedness():
        yield f"a relaxed integer is {signedness}, and none was"
    uniform = {variable for _, _, variable, is_marked in original.accesses() if not is_marked}
    never_uniform = {variable for _, _, variable, _ in original.accesses()} - uniform
    for it, _, variable, is_marked in module.accesses():
        if variable in never_uniform and not is_marked:
            yield f"{it.op} has lost NonUniform for {variable}"
    visible = {it.result for it in original.each("OpVariable") if it.operands[1] not in ("Function", "Private")}
    for op in ("OpDecorate", "OpName"):
        kept = {tuple(it.operands) for it in module.each(op)}
        for it in original.each(op):
            if it.operands[0] in visible and tuple(it.operands) not in kept:
                yield f"{op} {' '.join(it.operands)} is gone"
    for symbol in original.decorated("LinkageAttributes") - module.decorated("LinkageAttributes"):
        yield f"the symbol {symbol} is gone"


def faults(path: Path, original: Path | None = None) -> list[str]:
    module = Module(path)
    return [*faults_of(module), *(losses(Module(original), module) if original else [])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path)
    parser.add_argument("original", type=Path, nargs="?")
    options = parser.parse_args()
    found = faults(options.module, options.original)
    for fault in found:
        print(fault)
    sys.exit(1 if found else 0)


if __name__ == "__main__":
    main()
