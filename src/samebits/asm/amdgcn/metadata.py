"""Read the kernel arguments out of a module's `.amdgpu_metadata`."""

from dataclasses import dataclass

import yaml

from samebits.asm.amdgcn.syntax import Module
from samebits.errors import InputError


@dataclass(frozen=True, slots=True)
class Argument:
    name: str | None
    offset: int
    size: int
    kind: str
    """The metadata's value kind: global_buffer, by_value, hidden_block_count_x and so on."""

    @property
    def hidden(self) -> bool:
        return self.kind.startswith("hidden_")


@dataclass(frozen=True, slots=True)
class KernelMetadata:
    arguments: tuple[Argument, ...]
    required_block: tuple[int, ...] | None
    max_block_size: int | None


def kernel_metadata(module: Module, kernel: str) -> KernelMetadata:
    try:
        # BaseLoader keeps every scalar a string, so an argument named `y` or `on` stays a name.
        document = yaml.load(module.metadata, yaml.BaseLoader) or {}
        for entry in document.get("amdhsa.kernels", ()):
            if entry[".name"] == kernel:
                arguments = tuple(
                    Argument(a.get(".name"), int(a[".offset"]), int(a[".size"]), a[".value_kind"])
                    for a in entry.get(".args", ())
                )
                required = tuple(map(int, entry.get(".reqd_workgroup_size", ())))
                limit = int(entry.get(".max_flat_workgroup_size", 0))
                return KernelMetadata(arguments, required or None, limit or None)
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError, RecursionError) as e:
        message = f"the kernel metadata is malformed: {str(e).partition(chr(10))[0]}"
        raise InputError(message, line=module.metadata_line) from None
    raise InputError(f"the kernel '{kernel}' has no .amdgpu_metadata to give its arguments")
