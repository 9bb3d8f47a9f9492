"""Classes whose annotations are their fields, for all that `samebits compile` imports.

They do the job of dataclasses, but generate no code: that took a third of a cold compile.
"""

from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """That of functools without its lock in Python 3.11, which a fork can leave held."""

        def __init__(self, compute):
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self._compute.__name__] = self._compute(instance)
            return value


class _Annotated:
    """Takes its fields, inherited ones first, by position or by name."""

    _fields: ClassVar[dict[str, None]] = {}
    _defaults: ClassVar[dict[str, Any]] = {}
    _nameable: ClassVar[list[frozenset[str]]] = []
    """The fields that are left after each count of arguments."""
    __match_args__: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        own = [name for name, type in cls.__annotations__.items() if "ClassVar" not in str(type)]
        cls._fields = cls._fields | dict.fromkeys(own)
        cls._defaults = cls._defaults | {name: vars(cls)[name] for name in own if name in vars(cls)}
        cls.__match_args__ = tuple(cls._fields)  # type: ignore[misc]
        cls._nameable = [frozenset(cls.__match_args__[n:]) for n in range(len(cls._fields) + 1)]

    def __init__(self, *ordered: Any, **named: Any) -> None:
        values, names, given = self.__dict__, self.__match_args__, len(ordered)
        if named or given != len(names):
            values |= self._defaults | named
            is_known = given <= len(names) and named.keys() <= self._nameable[given]
            if not (is_known and values.keys() >= self._nameable[given]):
                raise TypeError(self._misuse(named))
        while given:  # twice as fast as an update from `zip`
            given -= 1
            values[names[given]] = ordered[given]
        self.__post_init__()

    def __post_init__(self) -> None:
        """Where a subclass checks its fields."""

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self._values().items())
        return f"{type(self).__name__}({listed})"

    def replace(self, **changes: Any) -> Self:
        """A copy with other values in some fields."""
        return type(self)(**self._values() | changes)

    def _values(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self._fields}

    def _misuse(self, named: dict[str, Any]) -> str:
        unknown = "".join(f"; it has no {name!r}" for name in named if name not in self._fields)
        return f"{type(self).__name__} takes {', '.join(self._fields)}, once each{unknown}"


@dataclass_transform(eq_default=False)
class Struct(_Annotated):
    """It may change, and equals only itself."""


@dataclass_transform(frozen_default=True)
class Record(_Annotated):
    """It never changes, and equals any of its class with equal fields."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))
