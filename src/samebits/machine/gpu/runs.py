"""Launches a kernel, or calls a device function on arrays, on a card."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from samebits.asm.ptx import parse_module
from samebits.errors import InputError
from samebits.evaluate import dtype_of
from samebits.lift.program import Signature
from samebits.lift.ptx.interface import interface, width_of
from samebits.machine.gpu.callers import EACH, each_kernel, lane_widths
from samebits.machine.gpu.card import Card
from samebits.machine.launch import Array, Launch

_BLOCK = 256
_MOST_CALLS = 1 << 24  # In one launch.


class Runner:
    """One function or kernel of a PTX text, whose lanes are those of `signature`."""

    def __init__(self, card: Card, ptx: str, name: str, signature: Signature | None) -> None:
        module = parse_module(ptx)
        function = module.functions.get(name)
        if function is None or function.body is None:
            raise InputError(f"the PTX does not define {name}")
        if module.address_size != 64:
            raise InputError("a GPU needs PTX with `.address_size 64`")
        self.card, self.name = card, name
        self.interface = interface(function, signature)
        self.ptx = ptx if function.is_kernel else f"{ptx}\n{each_kernel(name, self.interface)}"

    def launch(self, launch: Launch, lanes: Sequence[int], buffers: Mapping[int, Array]) -> None:
        """Run the kernel. The lanes that `buffers` numbers point to those, which are updated."""
        with self._pointing_at(buffers) as addresses:
            values = (addresses.get(number, bits) for number, bits in enumerate(lanes))
            arguments = []
            for passed in self.interface.parameters:
                bits = sum(next(values) << start for start, _ in passed.lanes)
                arguments.append(bits.to_bytes(width_of(passed.variable) // 8, "little"))
            self.card.launch(self.ptx, self.name, launch, arguments)

    def call(
        self, lanes: Sequence[Array], buffers: Mapping[int, Array] | None = None
    ) -> list[Array]:
        """The lanes of the function's result, for each element of the input lanes."""
        count = max((len(lane) for lane in lanes), default=1)
        inputs, outputs = lane_widths(self.interface)
        results = [np.zeros(count, dtype_of(width)) for width in outputs]
        with self._pointing_at(buffers or {}) as addresses:
            columns = [
                np.full(count, addresses[number], np.uint64)
                if number in addresses
                else np.ascontiguousarray(lane, dtype_of(width))
                for number, (lane, width) in enumerate(zip(lanes, inputs, strict=True))
            ]
            for start in range(0, count, _MOST_CALLS):
                part = slice(start, min(start + _MOST_CALLS, count))
                self._call_once(
                    [c[part] for c in columns], [r[part] for r in results], part.stop - start
                )
        return results

    @contextmanager
    def _pointing_at(self, buffers: Mapping[int, Array]) -> Iterator[dict[int, int]]:
        distinct = {id(array): array for array in buffers.values()}
        with self.on_card(list(distinct.values())) as addresses:
            placed = dict(zip(distinct, addresses, strict=True))
            yield {number: placed[id(array)] for number, array in buffers.items()}

    def _call_once(self, columns: list[Array], results: list[Array], count: int) -> None:
        with self.on_card(columns, fetch=False) as read, self.on_card(results) as written:
            arguments = [address.to_bytes(8, "little") for address in (*read, *written)]
            launch = Launch((-(-count // _BLOCK), 1, 1), (_BLOCK, 1, 1))
            self.card.launch(self.ptx, EACH, launch, [*arguments, count.to_bytes(4, "little")])

    @contextmanager
    def on_card(self, arrays: Sequence[Array], fetch: bool = True) -> Iterator[list[int]]:
        """The addresses of copies of the arrays, which are copied back unless an error ends it."""
        with ExitStack() as stack:
            addresses = []
            for array in arrays:
                addresses.append(self.card.upload(array))
                stack.callback(self.card.free, addresses[-1])
            yield addresses
            for address, array in zip(addresses, arrays if fetch else (), strict=False):
                self.card.download(address, array)
