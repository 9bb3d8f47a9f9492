import pytest

from samebits.formats import F32, Environment
from samebits.ir.types import FLOAT, I8, floating
from samebits.ops import ir
from samebits.rewrite.folding import fold
from samebits.rewrite.rule import FLUSH_F32
from support import mpfr
from support.engines import FORMATS

ORACLES = {
    ir.fadd: ("add", 2),
    ir.fsub: ("sub", 2),
    ir.fmul: ("mul", 2),
    ir.fdiv: ("div", 2),
    ir.fma: ("fma", 3),
    ir.sqrt: ("sqrt", 1),
    ir.floor: ("rint_floor", 1),
    ir.ceil: ("rint_ceil", 1),
    ir.ftrunc: ("rint_trunc", 1),
    ir.round_: ("rint_round", 1),
    ir.roundeven: ("rint", 1),
    ir.minimumnum: ("minnum", 2),
    ir.maximumnum: ("maxnum", 2),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("op", ORACLES, ids=str)
def test_folds_agree_with_mpfr(name, op):
    oracle, arity = ORACLES[op]
    type = floating(FORMATS[name])
    rows = list(zip(*(column.tolist() for column in mpfr.operands(name, arity, 150)), strict=True))
    folded = 0
    for row in rows[:: len(rows) // 400 + 1]:
        result = fold(op, type, [(type, bits) for bits in row], Environment())
        if result is not None:
            assert result == mpfr.compute(oracle, name, *row), [hex(bits) for bits in row]
            folded += 1
    assert folded > 50


def test_nothing_uncertain_is_folded():
    tiny, one = (FLOAT, 1), (FLOAT, F32.one)
    assert fold(ir.fmul, FLOAT, [tiny, one], Environment()) == 1
    assert fold(ir.fmul, FLOAT, [tiny, one], FLUSH_F32) is None
    assert fold(ir.fmul, FLOAT, [(FLOAT, F32.infinity), (FLOAT, 0)], Environment()) is None
    assert fold(ir.fptosi, I8, [(FLOAT, F32.encode(-128.9))], Environment()) == 0x80
    assert fold(ir.fptosi, I8, [(FLOAT, F32.encode(128.0))], Environment()) is None
