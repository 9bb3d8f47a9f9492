"""The types that PTX instructions name."""

from dataclasses import dataclass

from samebits.formats import FORMATS, Format


@dataclass(frozen=True, slots=True)
class Type:
    """`bits` is the whole operand's width; a packed type has several `lanes`, lowest first."""

    name: str
    bits: int
    lanes: int = 1
    format: Format | None = None

    @property
    def signed(self) -> bool:
        return self.name.startswith("s")

    @property
    def lane_bits(self) -> int:
        return self.bits // self.lanes


_ALL = (
    *(Type(f"{kind}{bits}", bits) for kind in "bus" for bits in (2, 4, 8, 16, 32, 64)),
    *(Type(f"{kind}16x2", 32, 2) for kind in "us"),
    *(Type(each.name, each.bits, 1, each) for each in FORMATS),
    *(Type(f"{each.name}x2", 2 * each.bits, 2, each) for each in FORMATS if each.bits < 64),
    *(Type(f"{name}x2", 16, 2) for name in ("e4m3", "e5m2", "e2m3", "e3m2", "ue8m0")),
    Type("e2m1x2", 8, 2),
    Type("tf32", 32),
    Type("b128", 128),
    Type("pred", 1),
)
TYPES = {each.name: each for each in _ALL}

# Operands that no instruction names as a type: the condition code, and lop3's truth table.
CARRY = Type("carry", 1)
TABLE = Type("table", 8)

INTEGERS = "u16|u32|u64|s16|s32|s64"
BITS = "b16|b32|b64"
