"""LLVM types. They are interned, so `is` compares them; `str` gives LLVM's spelling."""

from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import Any

from samebits.formats import BF16, F16, F32, F64, Format


class Kind(Enum):
    INTEGER = auto()
    FLOAT = auto()
    POINTER = auto()
    VECTOR = auto()
    ARRAY = auto()
    STRUCT = auto()
    NAMED = auto()  # `%name`; the module has its definition
    OTHER = auto()  # void, label, metadata, token, fp128, function types and the like


_interned: dict[str, "Type"] = {}


class Type:
    """Build one with the functions below. A field that does not apply is 0, None or empty."""

    __slots__ = (
        "address_space",
        "bits",
        "count",
        "element",
        "fields",
        "format",
        "is_vector",
        "kind",
        "lanes",
        "packed",
        "scalar",
        "text",
    )

    def __init__(self, text: str, kind: Kind, facts: dict[str, Any]) -> None:
        self.text = text
        self.kind = kind
        self.is_vector = kind is Kind.VECTOR
        self.count: int = facts.get("count", 0)
        self.element: Type | None = facts.get("element")
        self.fields: tuple[Type, ...] = facts.get("fields", ())
        self.packed: bool = facts.get("packed", False)
        self.address_space: int = facts.get("address_space", 0)
        self.scalar: Type = facts["element"] if kind is Kind.VECTOR else self
        """The type of one lane: the type itself unless it is a vector."""
        self.lanes: int = self.count if kind is Kind.VECTOR else 1
        self.bits: int = facts.get("bits", 0)
        """The size of an integer, a float or a whole vector of them."""
        self.format: Format | None = facts.get("format")
        """The format of a float, or of each lane of a vector of floats."""

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[Callable[..., "Type"], tuple[Any, ...]]:
        names = ("count", "element", "fields", "packed", "address_space", "bits", "format")
        return _intern, (self.text, self.kind, {name: getattr(self, name) for name in names})

    def with_scalar(self, scalar: "Type") -> "Type":
        """The same shape with other lanes."""
        return vector(self.count, scalar) if self.is_vector else scalar


def _intern(text: str, kind: Kind, facts: dict[str, Any]) -> Type:
    return _interned.get(text) or _interned.setdefault(text, Type(text, kind, facts))


def integer(bits: int) -> Type:
    return _intern(f"i{bits}", Kind.INTEGER, {"bits": bits})


@cache
def floating(format: Format) -> Type:
    return _intern(format.llvm, Kind.FLOAT, {"bits": format.bits, "format": format})


def pointer(address_space: int = 0) -> Type:
    text = f"ptr addrspace({address_space})" if address_space else "ptr"
    return _intern(text, Kind.POINTER, {"address_space": address_space})


@cache
def vector(count: int, element: Type) -> Type:
    facts = {"count": count, "element": element, "format": element.format}
    return _intern(
        f"<{count} x {element.text}>", Kind.VECTOR, facts | {"bits": count * element.bits}
    )


def array(count: int, element: Type) -> Type:
    return _intern(f"[{count} x {element.text}]", Kind.ARRAY, {"count": count, "element": element})


def struct(fields: tuple[Type, ...], *, packed: bool = False) -> Type:
    body = "{ " + ", ".join(field.text for field in fields) + " }" if fields else "{}"
    text = f"<{body}>" if packed else body
    return _intern(text, Kind.STRUCT, {"fields": fields, "packed": packed})


def named(name: str) -> Type:
    return _intern(name, Kind.NAMED, {})


def other(text: str) -> Type:
    return _intern(text, Kind.OTHER, {})


def mangled(type: Type) -> str:
    """As in the name of an intrinsic."""
    lane = type.format.name if type.format else type.scalar.text
    return f"v{type.count}{lane}" if type.is_vector else lane


VOID, LABEL, METADATA = other("void"), other("label"), other("metadata")
I1, I8, I16, I32, I64 = map(integer, (1, 8, 16, 32, 64))
HALF, BFLOAT, FLOAT, DOUBLE = map(floating, (F16, BF16, F32, F64))
