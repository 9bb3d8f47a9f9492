"""The few things that samebits asks of a card, and CUDA's driver as the way to ask."""

import ctypes
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from samebits.errors import InputError, MissingTool
from samebits.machine.launch import Array, Launch

_LOG_BYTES = 4096


class Card(Protocol):
    """Arrays are contiguous. `launch` returns once the kernel has ended."""

    name: str
    capability: int  # 90 for sm_90

    def upload(self, data: Array) -> int: ...

    def download(self, address: int, into: Array) -> None: ...

    def free(self, address: int) -> None: ...

    def launch(self, ptx: str, kernel: str, launch: Launch, arguments: Sequence[bytes]) -> None: ...


class CudaCard:
    """The first device that CUDA shows. It keeps the module that it last launched from."""

    def __init__(self) -> None:
        try:
            from cuda.bindings import driver
        except ImportError:
            raise MissingTool("a GPU needs cuda-bindings: `pip install 'samebits[gpu]'`") from None
        self._driver = driver
        self._ptx, self._module = "", None
        try:
            self._call("cuInit", 0)
            device = self._call("cuDeviceGet", 0)
            self._call("cuCtxSetCurrent", self._call("cuDevicePrimaryCtxRetain", device))
        except (RuntimeError, InputError) as error:
            reason = error if isinstance(error, InputError) else "NVIDIA's driver is not installed"
            raise MissingTool(f"no NVIDIA GPU was found: {reason}") from None
        self.name = self._call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
        kinds = driver.CUdevice_attribute
        major, minor = (
            self._call("cuDeviceGetAttribute", attribute, device)
            for attribute in (
                kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        self.capability = 10 * major + minor

    def upload(self, data: Array) -> int:
        address = int(self._call("cuMemAlloc", max(data.nbytes, 1)))
        self._call("cuMemcpyHtoD", address, data.ctypes.data, data.nbytes)
        return address

    def download(self, address: int, into: Array) -> None:
        self._call("cuMemcpyDtoH", into.ctypes.data, address, into.nbytes)

    def free(self, address: int) -> None:
        # After a fault every call fails, and the fault is the error to report.
        self._driver.cuMemFree(address)

    def launch(self, ptx: str, kernel: str, launch: Launch, arguments: Sequence[bytes]) -> None:
        function = self._call("cuModuleGetFunction", self._load(ptx), kernel.encode())
        if launch.shared:
            limit = (
                self._driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            )
            self._call("cuFuncSetAttribute", function, limit, launch.shared)
        values = [ctypes.create_string_buffer(each, len(each)) for each in arguments]
        pointers = np.array([ctypes.addressof(each) for each in values], np.uintp)
        sizes = (*launch.grid, *launch.block, launch.shared)
        self._call("cuLaunchKernel", function, *sizes, 0, pointers.ctypes.data if values else 0, 0)
        self._call("cuCtxSynchronize")

    def _load(self, ptx: str) -> Any:
        if ptx == self._ptx:
            return self._module
        log, kinds = bytearray(_LOG_BYTES), self._driver.CUjit_option
        options = [kinds.CU_JIT_ERROR_LOG_BUFFER, kinds.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        try:
            module = self._call(
                "cuModuleLoadDataEx", ptx.encode() + b"\0", 2, options, [log, _LOG_BYTES]
            )
        except InputError as error:
            complaint = log.partition(b"\0")[0].decode(errors="replace").strip()
            raise InputError(f"the driver refused this PTX: {complaint or error}") from None
        if self._module is not None:
            self._call("cuModuleUnload", self._module)
        self._ptx, self._module = ptx, module
        return module

    def _call(self, name: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, name)(*arguments)
        if status != self._driver.CUresult.CUDA_SUCCESS:
            raise InputError(f"{name} failed with {status.name}")
        return results[0] if results else None
