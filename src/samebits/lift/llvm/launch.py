"""What a kernel's attributes and metadata say about the size of its blocks."""

import re
from math import prod

from samebits.ir.module import Function


def launch_limits(function: Function) -> tuple[tuple[int, int, int] | None, int | None]:
    """The block size that it requires, and the most threads that a block may have."""
    if not function.is_kernel:
        return None, None
    attributes, module = function.header.attributes, function.module
    required, most = _nvvm_sizes(function, "reqntid"), _nvvm_sizes(function, "maxntid")
    header = module.text[function.start : function.body_start]
    if (node := re.search(r"!reqd_work_group_size\s*(!\d+)", header)) and node[
        1
    ] in module.entities:
        required = _numbers(module.entities[node[1]].text)
    if flat := _numbers(attributes.get("amdgpu-flat-work-group-size", "")):
        most = flat[-1:]
    x, y, z = [*required, 1, 1, 1][:3]
    return (x, y, z) if required else None, prod(most) if most else None


def _nvvm_sizes(function: Function, key: str) -> list[int]:
    if f"nvvm.{key}" in function.header.attributes:
        return _numbers(function.header.attributes[f"nvvm.{key}"])
    mention = re.compile(rf"{re.escape(function.name)}\s*,")
    entities = function.module.entities.values()
    nodes = " ".join(text for text, _ in entities if key in text and mention.search(text))
    sizes = dict(re.findall(rf'!"{key}([xyz])",\s*i32\s+(\d+)', nodes))
    return [int(sizes.get(axis, 1)) for axis in "xyz"] if sizes else []


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\b\d+", text)]
