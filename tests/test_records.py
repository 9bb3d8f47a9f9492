"""Struct and Record behave as the dataclasses that they stand in for."""

import pickle
from typing import ClassVar

import pytest

from samebits.formats import BF16
from samebits.records import Record, Struct


class Point(Record):
    x: int
    y: int = 2
    dimensions: ClassVar[int] = 2


class Named(Point):
    name: str = "origin"


class Box(Struct):
    content: object


def test_fields_are_inherited_and_have_defaults():
    assert repr(Named(1, name="a")) == "Named(x=1, y=2, name='a')"
    assert Named(1).replace(y=5) == Named(1, 5, "origin")


@pytest.mark.parametrize(
    ("ordered", "named"), [((), {}), ((1, 2, 3), {}), ((1,), {"x": 1}), ((1,), {"z": 1})]
)
def test_wrong_arguments_are_refused(ordered, named):
    with pytest.raises(TypeError, match="Point takes x, y"):
        Point(*ordered, **named)


def test_records_are_values_and_structs_are_not():
    assert len({Point(1), Point(y=2, x=1), Point(1, 3), Named(1)}) == 3
    assert Box(1) != Box(1)
    with pytest.raises(AttributeError):
        Point(1).x = 2


def test_a_record_and_a_format_survive_pickling():
    assert pickle.loads(pickle.dumps(Point(BF16))) == Point(BF16)
