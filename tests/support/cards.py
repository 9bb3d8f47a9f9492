"""Stand-ins for a GPU: the machine on the CPU as a card, and that card behind CUDA's driver API."""

import ctypes
import subprocess

import numpy as np

from samebits.asm.ptx import parse_module
from samebits.errors import SamebitsError
from samebits.lift import ptx
from samebits.machine import Launch, Machine, run_kernel
from samebits.machine.memory import BUFFER_SPACING, Memory


class SimulatedCard:
    """`fault`, a pair of strings, makes it run the second wherever the PTX has the first."""

    name = "a simulated card"

    def __init__(self, capability=90, fault=("", "")):
        self.capability, self.fault = capability, fault
        self.allocations, self.modules = [], {}

    def upload(self, data):
        self.allocations.append(np.frombuffer(data.tobytes(), np.uint8).copy())
        return len(self.allocations) * BUFFER_SPACING

    def bytes_at(self, address):
        return self.allocations[address // BUFFER_SPACING - 1]

    def download(self, address, into):
        into.reshape(-1).view(np.uint8)[:] = self.bytes_at(address)

    def free(self, address):
        self.allocations[address // BUFFER_SPACING - 1] = np.zeros(0, np.uint8)
        while self.allocations and not len(self.allocations[-1]):
            self.allocations.pop()

    def launch(self, text, kernel, launch, arguments):
        if text not in self.modules:
            self.modules[text] = Machine(ptx.lift(text.replace(*self.fault)), False)
        machine = self.modules[text]
        function, lanes = machine.program.functions[kernel], []
        for parameter, data in zip(function.signature.parameters, arguments, strict=True):
            lanes += np.frombuffer(data, f"u{parameter.lanes[0].width // 8}").tolist()
        memory = Memory(machine.program, [("allocation", each) for each in self.allocations])
        run_kernel(machine, function, launch, lanes, memory)


_LIBRARY = """
void *(*resolve)(const char *);
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, void *status) {
  *function = resolve(name);
  return 0;
}
"""


def build_driver(compiler, folder):
    """A libcuda.so.1 that asks Python for each of its functions."""
    path = folder / "libcuda.so.1"
    command = [compiler, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", path]
    subprocess.run(command, input=_LIBRARY, text=True, check=True)
    return path


class SimulatedDriver:
    """The C functions of the driver API, so that the real cuda-bindings can be run against them.

    A library cannot be unloaded: make one only in a process of its own.
    """

    def __init__(self, path, card):
        self._card, self._text, self._kernel, self._callbacks = card, "", "", []
        resolve = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(self._resolve)
        self._callbacks.append(resolve)
        library = ctypes.CDLL(str(path))
        ctypes.c_void_p.in_dll(library, "resolve").value = ctypes.cast(
            resolve, ctypes.c_void_p
        ).value

    def _resolve(self, name):
        method = getattr(self, name.decode(), None)
        if method is None:
            return None
        words = [ctypes.c_uint64] * (method.__code__.co_argcount - 1)
        self._callbacks.append(ctypes.CFUNCTYPE(ctypes.c_int, *words)(lambda *a: method(*a) or 0))
        return ctypes.cast(self._callbacks[-1], ctypes.c_void_p).value

    def cuInit(self, flags):
        return 0 if self._card else 100  # CUDA_ERROR_NO_DEVICE

    def cuDeviceGet(self, device, number):
        ctypes.c_int.from_address(device).value = 0

    def cuDevicePrimaryCtxRetain(self, context, device):
        _word(context).value = 1

    def cuCtxSetCurrent(self, context):
        return 0 if context == 1 else 201

    def cuDeviceGetName(self, name, length, device):
        ctypes.memmove(name, self._card.name.encode() + b"\0", len(self._card.name) + 1)

    def cuDeviceGetAttribute(self, value, attribute, device):
        major, minor = divmod(self._card.capability, 10)
        ctypes.c_int.from_address(value).value = {75: major, 76: minor}[attribute % 2**32]

    def cuMemAlloc(self, address, size):
        _word(address).value = self._card.upload(np.zeros(size, np.uint8))

    def cuMemFree(self, address):
        self._card.free(address)

    def cuMemcpyHtoD(self, address, host, size):
        self._card.bytes_at(address)[:size] = np.frombuffer(ctypes.string_at(host, size), np.uint8)

    def cuMemcpyDtoH(self, host, address, size):
        ctypes.memmove(host, self._card.bytes_at(address).tobytes(), size)

    def cuModuleLoadDataEx(self, module, image, count, options, values):
        self._text = ctypes.string_at(image).decode()
        if ".version 9.9" in self._text:
            ctypes.memmove(_word(values).value, b"Unsupported .version\0", 21)
            return 222
        _word(module).value = 2
        return 0

    def cuModuleUnload(self, module):
        return 0 if module == 2 else 400

    def cuModuleGetFunction(self, function, module, name):
        self._kernel = ctypes.string_at(name).decode()
        _word(function).value = 3

    def cuFuncSetAttribute(self, function, attribute, value):
        return 0 if attribute % 2**32 == 8 else 1

    def cuLaunchKernel(self, function, gx, gy, gz, bx, by, bz, shared, stream, pointers, extra):
        *sizes, shared = (each % 2**32 for each in (gx, gy, gz, bx, by, bz, shared))
        parameters = parse_module(self._text).functions[self._kernel].parameters
        arguments = [
            ctypes.string_at(_word(pointers + 8 * number).value, parameter.size)
            for number, parameter in enumerate(parameters)
        ]
        launch = Launch(tuple(sizes[:3]), tuple(sizes[3:]), shared)
        try:
            self._card.launch(self._text, self._kernel, launch, arguments)
        except SamebitsError:
            return 700  # CUDA_ERROR_ILLEGAL_ADDRESS
        return 0

    def cuCtxSynchronize(self):
        return 0


def _word(address):
    return ctypes.c_uint64.from_address(address)
