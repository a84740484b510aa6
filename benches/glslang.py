"""Runs glslang in this process, through libshaderc, so that its start-up and its tables are paid for once."""

import ctypes
import re
import shutil
import sys
import time
from pathlib import Path

# These are values of the enums in shaderc.h.
KINDS = {
    "vertex": 0,
    "fragment": 1,
    "compute": 2,
    "geometry": 3,
    "tessellation control": 4,
    "tessellation evaluation": 5,
}
NO_PROFILE = 0
SUCCESS = 0

SECTION = re.compile(r"^\[([\w ]+?)(?: shader)?\]\s*$", re.MULTILINE)
EXTENSIONS = {".vert": "vertex", ".frag": "fragment", ".comp": "compute"}


def stages(path: Path) -> list[tuple[str, str]]:
    """The kind and the text of each shader in a source or in a .shader_test file."""
    text = path.read_text(errors="replace")
    if path.suffix in EXTENSIONS:
        return [(EXTENSIONS[path.suffix], text)]
    parts = SECTION.split(text)[1:]
    return [(kind, body) for kind, body in zip(parts[::2], parts[1::2], strict=True) if kind in KINDS]


class Glslang:
    """It has the relaxed rules and the automatic bindings with which it takes OpenGL's shaders, and no optimizer."""

    def __init__(self) -> None:
        if not (glslc := shutil.which("glslc")):
            sys.exit("cannot find glslc; see docs/performance.md")
        self.library = ctypes.CDLL(str(Path(glslc).resolve().parent.parent / "lib/libshaderc.so"))
        self.compiler = self.new("compiler_initialize")
        self.options = self.new("compile_options_initialize")
        for switch in "auto_bind_uniforms", "auto_map_locations", "vulkan_rules_relaxed":
            self.library[f"shaderc_compile_options_set_{switch}"](self.options, ctypes.c_bool(True))
        self.library.shaderc_compile_options_set_forced_version_profile(self.options, 450, NO_PROFILE)

    def new(self, function: str, *arguments: object) -> ctypes.c_void_p:
        call = self.library[f"shaderc_{function}"]
        call.restype = ctypes.c_void_p
        return ctypes.c_void_p(call(*arguments))

    def seconds(self, kind: str, text: str) -> float | None:
        """The CPU time to make SPIR-V, or None if it refuses the shader."""
        source, started = text.encode(), time.process_time()
        size = ctypes.c_size_t(len(source))
        result = self.new(
            "compile_into_spv", self.compiler, source, size, KINDS[kind], b"shader", b"main", self.options
        )
        seconds = time.process_time() - started
        status = self.library.shaderc_result_get_compilation_status(result)
        self.library.shaderc_result_release(result)
        return seconds if status == SUCCESS else None
