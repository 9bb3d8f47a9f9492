"""Evaluating terms on NumPy arrays, with one native loop."""

import ctypes
import math
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from samebits.evaluate import jit
from samebits.evaluate.builder import MOST_LANES, Builder, Vector
from samebits.evaluate.emitter import Emitter
from samebits.records import cached_property
from samebits.terms import Term, fingerprint, usual, walk

Bits: TypeAlias = NDArray[Any]

# Below this many elements, optimising the code takes longer than it saves.
_WORTH_OPTIMISING = 1 << 15
_SHORT_CODE = 1000  # Nodes. Optimising longer code takes more than its share of time.
_KEPT_LOOPS = 512
_loops: OrderedDict[Hashable, "_Loop"] = OrderedDict()


def dtype_of(width: int) -> np.dtype[Any]:
    """The type of the array that holds a term: bool, or the smallest unsigned integer."""
    if width > 64:
        raise ValueError(f"an array element holds 64 bits, not {width}")
    return np.dtype(bool if width == 1 else f"u{max(8, 1 << (width - 1).bit_length()) // 8}")


def write_loop(b: Builder, name: str, outputs: Sequence[Term], inputs: Sequence[Term]) -> None:
    """A function of the words: count, then the arrays' addresses, then each input's index mask.

    The last pass overlaps the one before it, so the count need only be at least one vector.
    """
    terms = [*inputs, *outputs]
    b.line(f"define void @{name}(ptr %words) #0 {{\nentry:")
    last = b.scalar(f"sub i64 {b.word(0)}, {b.lanes}")
    bases = [b.word(1 + index, "ptr") for index in range(len(terms))]
    masks = [b.word(1 + len(terms) + index) for index in range(len(inputs))]
    elements = [f"i{8 * dtype_of(term.width).itemsize}" for term in terms]
    b.line("br label %loop\nloop:\n%start = phi i64 [0, %entry], [%next, %end]")
    done = b.scalar(f"icmp uge i64 %start, {last}")
    index = b.scalar(f"select i1 {done}, i64 {last}, i64 %start")
    emitter = Emitter(b, splits_blocks=True)
    for term, base, element, mask in zip(inputs, bases, elements, masks, strict=False):
        offset = b.scalar(f"and i64 {index}, {mask}")
        address = b.scalar(f"getelementptr {element}, ptr {base}, i64 {offset}")
        loaded = Vector(b.scalar(f"load {b.type(element)}, ptr {address}, align 1"), element)
        if term.width < loaded.bits:
            loaded = b.binary("and", loaded, (1 << term.width) - 1)
        emitter.bind(term, loaded)
    for term, base, element in list(zip(terms, bases, elements, strict=True))[len(inputs) :]:
        value = b.resize(emitter.value(term), int(element[1:]))
        address = b.scalar(f"getelementptr {element}, ptr {base}, i64 {index}")
        b.line(f"store {b.typed(value)}, ptr {address}, align 1")
    b.start_block("end")
    b.line(f"%next = add i64 %start, {b.lanes}")
    b.line(f"br i1 {done}, label %exit, label %loop\nexit:\nret void\n}}")


class _Loop:
    def __init__(self, outputs: Sequence[Term], inputs: Sequence[Term], optimise: bool) -> None:
        builder = Builder(jit.host(), interleave=optimise)
        write_loop(builder, "loop", usual(outputs, given=inputs), inputs)
        self._code = jit.NativeCode(builder.text(), builder.cpu, optimise)
        self.run = self._code.entry("loop")
        self.optimised = optimise


def _as_bits(values: Bits | int, dtype: np.dtype[Any]) -> Bits:
    """Integers as a contiguous array of a term's type; floats of that size by their bits."""
    if isinstance(values, int):
        return np.array(values & (1 if dtype.kind == "b" else 256**dtype.itemsize - 1), dtype)
    array = np.asarray(values)
    if array.dtype is not dtype and array.dtype.kind not in "biu":
        if array.dtype.itemsize != dtype.itemsize:
            raise TypeError(f"an array of {array.dtype} does not hold the bits of {dtype}")
        array = array.view(dtype)
    return np.asarray(array, dtype, order="C")


def _address(array: Bits) -> int:
    # The buffer protocol is three times as quick as NumPy's `ctypes`, but wants to write.
    if array.flags.writeable:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data


class Evaluator:
    """A function from one array for each input to one array for each term.

    An input is a variable, or a choice that the caller wants to make; other freedoms take their
    usual pick. Arrays broadcast. Graphs that differ only in names share their native code.
    Unless `optimise` decides, the code is made quickly at first, and well once there is much to do.
    """

    def __init__(
        self, terms: Iterable[Term], inputs: Iterable[Term], optimise: bool | None = None
    ) -> None:
        self._optimise = optimise
        self._terms, self._inputs = list(terms), list(inputs)
        self._dtypes = [dtype_of(term.width) for term in self._terms]
        self._input_types = [dtype_of(term.width) for term in self._inputs]
        self._loop: _Loop | None = None
        self._elements = 0

    @cached_property
    def _size(self) -> int:
        return len(walk(self._terms))

    def _is_worth_optimising(self) -> bool:
        turns = self._elements / _WORTH_OPTIMISING
        return turns >= 1 and turns >= (self._size / _SHORT_CODE) ** 2

    def _compiled(self) -> _Loop:
        optimise = self._is_worth_optimising() if self._optimise is None else self._optimise
        if self._loop is None or self._loop.optimised < optimise:
            key = (jit.host(), len(self._inputs), fingerprint(self._terms, self._inputs))
            loop = _loops.pop(key, None)
            if loop is None or loop.optimised < optimise:
                loop = _Loop(self._terms, self._inputs, optimise)
            self._loop = _loops[key] = loop
            if len(_loops) > _KEPT_LOOPS:
                _loops.popitem(last=False)
        return self._loop

    def __call__(self, *values: Bits | int) -> list[Bits]:
        arrays = [_as_bits(*each) for each in zip(values, self._input_types, strict=True)]
        shapes = {array.shape for array in arrays} - {()}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        count, lanes = math.prod(shape), MOST_LANES
        masks = [0 if array.size == 1 else -1 for array in arrays]
        for index, array in enumerate(arrays):
            if array.size == 1:
                arrays[index] = array.repeat(lanes)
            elif array.size != count or count < lanes:
                arrays[index] = np.resize(np.broadcast_to(array, shape), max(count, lanes))
        results = [np.empty(max(count, lanes), dtype) for dtype in self._dtypes]
        self._elements += count
        words = [max(count, lanes), *map(_address, arrays + results), *masks]
        self._compiled().run((ctypes.c_int64 * len(words))(*words))
        return [result[:count].reshape(shape) for result in results]


def evaluate(terms: Iterable[Term], inputs: Mapping[Term, Bits | int]) -> list[Bits]:
    """The bits of each term, for each element of the inputs."""
    return Evaluator(terms, inputs)(*inputs.values())
