"""What the engine takes for granted of every rule."""

from collections import Counter

from samebits.formats import FORMATS
from samebits.ir.module import Module
from samebits.ops.op import LEAF, Form
from samebits.ops.reading import find_op
from samebits.rules import all_instances, rules_for
from samebits.targets import Isa

INSTANCES = list(all_instances())


def test_names_are_unique_and_every_rule_is_described():
    rules = {rule for isa in Isa for rule in rules_for(isa)}
    assert [name for name, count in Counter(r.name for r in rules).items() if count > 1] == []
    assert [rule.name for rule in rules if not rule.summary] == []
    assert {instance.rule for instance in INSTANCES} == rules


def test_a_rule_is_built_for_every_function_that_it_matches():
    for instance in INSTANCES:
        parts = list(instance.rewrite.match.walk())
        contents = frozenset({part.type.format for part in parts} | {part.op for part in parts})
        (format,) = (f for f in FORMATS if f.name == instance.label[0].removesuffix("x2"))
        assert instance.rule.may_match(format, contents), instance


def test_nothing_is_emitted_from_a_leaf_that_was_not_matched():
    for instance in INSTANCES:
        assert all(part.op is not LEAF for part in instance.emitted), instance


def test_the_reader_knows_each_nvvm_intrinsic_that_is_simplified():
    checked = 0
    for instance in INSTANCES:
        root = instance.rewrite.match
        if (
            instance.name.startswith(("nvvm_", "portable_nvvm", "mixed_fma"))
            and root.op.form is Form.CALL
        ):
            module = Module(instance.pair())
            statements = module.functions["@src"].blocks[0].statements
            assert root.op in {find_op(module.parse(s)) for s in statements}, instance
            checked += 1
    assert checked > 100
