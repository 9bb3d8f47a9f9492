"""Compares a function on a card with its model, on every input of up to 32 bits.

No link could carry all the results in time. Both sides run one PTX function that hashes a result
with its input, and add the hashes up by chunk. Only chunks whose sums differ are fetched.
"""

import hashlib
import time
from itertools import accumulate

import numpy as np

from samebits.evaluate import Bits, Evaluator, dtype_of
from samebits.lift import ptx
from samebits.lift.program import Signature
from samebits.lift.symbolic import summarize
from samebits.machine import Launch
from samebits.machine.gpu import Runner
from samebits.machine.gpu.callers import call_text, lane_registers, lane_widths
from samebits.terms import Lane, bv, fingerprint, usual
from samebits.verify.hardware.judge import Judge
from samebits.verify.verdicts import Tested, Verdict

MOST_BITS = 32
CHUNK = 1 << 16
_THREADS = 256
_CHUNKS_PER_EVALUATION = 2
_CHUNKS_PER_FETCH = 32
_OFFSET, _START = bv.var("offset", 32), bv.var("start", 32)

_SUMS = f"""
.visible .entry samebits_sums(.param .u64 sums, .param .u32 first)
{{
.reg .b32 %chunk, %first, %i, %left, %sum, %hash; .reg .b64 %at; .reg .pred %more;
mov.u32 %chunk, %ctaid.x; mov.u32 %i, %tid.x; ld.param.u32 %first, [first];
add.u32 %first, %first, %chunk; mad.lo.u32 %i, %first, {CHUNK}, %i;
mov.u32 %sum, 0; mov.u32 %left, {CHUNK // _THREADS};
$again: call (%hash), samebits_hash, (%i);
add.u32 %sum, %sum, %hash; add.u32 %i, %i, {_THREADS};
sub.u32 %left, %left, 1; setp.ne.u32 %more, %left, 0; @%more bra $again;
ld.param.u64 %at, [sums]; mad.wide.u32 %at, %chunk, 4, %at; red.add.u32 [%at], %sum;
}}
"""


def sweep_text(runner: Runner) -> str:
    """The runner's PTX, with a function from an input's number to its hash, and the kernel."""
    inputs, outputs = lane_widths(runner.interface)
    lines = [
        ".func (.reg .b32 %hash) samebits_hash(.reg .b32 %index)\n{",
        lane_registers(runner.interface),
        ".reg .b32 %word, %low, %high; mul.lo.u32 %hash, %index, 0x9E3779B1;",
    ]
    for lane, (low, width) in enumerate(zip(accumulate([0, *inputs]), inputs, strict=False)):
        lines.append(f"bfe.u32 %word, %index, {low}, {width}; cvt.u64.u32 %in{lane}, %word;")
    lines.append(call_text(runner.name, runner.interface))
    for lane, width in enumerate(outputs):
        lines.append(f"mov.b64 {{%low, %high}}, %out{lane};")
        # Each round is a bijection, so one changed result always changes its hash.
        lines += [
            f"xor.b32 %hash, %hash, {half}; shr.u32 %word, %hash, 15; xor.b32 %hash, %hash, %word;"
            " mul.lo.u32 %hash, %hash, 0x85EBCA77;"
            for half in ("%low", "%high")[: 1 + (width > 32)]
        ]
    return "\n".join([runner.ptx, *lines, "}", _SUMS])


def _columns(runner: Runner, numbers: Bits) -> list[Bits]:
    widths, _ = lane_widths(runner.interface)
    return [
        (numbers >> low & (1 << width) - 1).astype(dtype_of(width))
        for low, width in zip(accumulate([0, *widths]), widths, strict=False)
    ]


def every_input(runner: Runner) -> list[Bits]:
    """For a function with few input bits."""
    return _columns(runner, np.arange(1 << sum(lane_widths(runner.interface)[0]), dtype=np.uint32))


class Sweep:
    """A `deadline` is a `time.time()`, so that processes can share it."""

    def __init__(self, runner: Runner, signature: Signature) -> None:
        self._runner, self._text = runner, sweep_text(runner)
        program = ptx.lift(self._text, signatures={runner.name: signature})
        summary = summarize(program, program.functions["samebits_hash"], [Lane(_START + _OFFSET)])
        (self._hash,) = usual([summary.results[0].bits])

    @property
    def key(self) -> str:
        """Sweeps with one key have the same sums in the model."""
        shape = fingerprint([self._hash], [_OFFSET, _START])
        return hashlib.sha256(repr(shape).encode()).hexdigest()

    def model_sums(self, chunks: range, deadline: float) -> Bits | None:
        """None if the time ran out."""
        model = Evaluator([self._hash], [_OFFSET, _START])
        offsets = np.arange(_CHUNKS_PER_EVALUATION * CHUNK, dtype=np.uint32)
        sums = []
        for chunk in chunks[::_CHUNKS_PER_EVALUATION]:
            if time.time() > deadline:
                return None
            sums.append(model(offsets, chunk * CHUNK)[0].reshape(-1, CHUNK).sum(1, dtype=np.uint32))
        return np.concatenate(sums)[: len(chunks)]

    def _card_sums(self, chunks: range) -> Bits:
        sums = np.zeros(len(chunks), np.uint32)
        with self._runner.on_card([sums]) as (address,):
            arguments = [address.to_bytes(8, "little"), chunks.start.to_bytes(4, "little")]
            launch = Launch((len(chunks), 1, 1), (_THREADS, 1, 1))
            self._runner.card.launch(self._text, "samebits_sums", launch, arguments)
        return sums

    def compare(
        self, judge: Judge, chunks: range, sums: Bits | None, deadline: float
    ) -> Verdict | None:
        """Without the model's `sums`, every chunk is fetched."""
        runner, differing = self._runner, np.array(chunks)
        if sums is not None:
            differing = differing[sums != self._card_sums(chunks)]
        for first in range(0, len(differing), _CHUNKS_PER_FETCH):
            if time.time() > deadline:
                return None
            starts = (differing[first : first + _CHUNKS_PER_FETCH] * CHUNK).astype(np.uint32)
            numbers = (starts[:, None] + np.arange(CHUNK, dtype=np.uint32)).ravel()
            verdict = judge.try_on(runner, _columns(runner, numbers))
            if not isinstance(verdict, Tested):
                return verdict
        return Tested(len(chunks) * CHUNK)
