"""Rebuilding a graph with some nodes replaced, simplifying on the way."""

from collections.abc import Callable, Iterable, Mapping

from samebits.terms import approximations, bare, fp, nans, simplify
from samebits.terms.term import FALSE, Op, Term, const, make, new_site, walk


def with_operands(term: Term, args: list[Term]) -> Term:
    """The same operator, and the same freedom if it is one, on other operands."""
    op, params = term.op, term.params
    if tuple(args) == term.args:
        return term
    match op:
        case Op.NOT:
            return simplify.invert(args[0])
        case Op.AND if term.width == 1 and fp.denies_quietness(*args):
            return FALSE
        case Op.AND | Op.OR | Op.XOR:
            return simplify.bitwise(op, *args)
        case Op.ADD | Op.SUB | Op.MUL | Op.UDIV | Op.UREM:
            return simplify.arithmetic(op, *args)
        case Op.SHL | Op.LSHR | Op.ASHR:
            return simplify.shift(op, *args)
        case Op.EQ | Op.ULT | Op.SLT:
            return simplify.compare(op, args[0], args[1])
        case Op.CLZ | Op.POPCOUNT:
            return simplify.fold(op, term.width, tuple(args))
        case Op.SELECT:
            # Only a flush whose three parts were all rebuilt from one operand is still one.
            if (fmt := fp.flushed_format(term)) and fp.is_flush_of(fmt, *args):
                return fp.flush(fmt, args[2])
            return simplify.select(*args)
        case Op.EXTRACT:
            return simplify.extract(args[0], params[0], term.width)
        case Op.CONCAT:
            return simplify.concat(args)
        case Op.SEXT:
            return simplify.sext(args[0], term.width)
        case Op.APPROX:
            return approximations.node(params[1], params[0], args, params[2])
        case Op.NAN:
            donors = zip(params[1], args[1:], strict=True)
            return nans.settle(params[0], args[0], donors, params[2], params[3])
    return bare.rebuild(op, term.width, params, args)


def transform(
    roots: Iterable[Term],
    change: Callable[[Term, list[Term]], Term] = with_operands,
    known: Mapping[Term, Term] | None = None,
) -> list[Term]:
    """Rebuild from the leaves up: `change` gets each node and its new operands.

    A node in `known` becomes what it maps to, which is not looked into.
    """
    roots = list(roots)
    fixed = known or {}
    done: dict[Term, Term] = {}
    for term in walk(roots, lambda term: () if term in fixed else term.args):
        if term not in fixed:
            done[term] = change(term, [done[arg] for arg in term.args])
        elif fixed[term].width == term.width:
            done[term] = fixed[term]
        else:
            raise TypeError(f"{fixed[term]!r} cannot stand for {term!r}")
    return [done[root] for root in roots]


def substitute(terms: Iterable[Term], replacements: Mapping[Term, Term]) -> list[Term]:
    """Replace variables, or any other nodes, all at once. Freedoms stay the ones they were."""
    return transform(terms, known=replacements) if replacements else list(terms)


def instantiate(terms: Iterable[Term], replacements: Mapping[Term, Term]) -> list[Term]:
    """One execution of the terms: `substitute`, with every freedom of theirs made anew."""

    def renew(term: Term, args: list[Term]) -> Term:
        if term.op is Op.CHOICE:
            return make(Op.CHOICE, term.width, (), (new_site(),))
        if term.op is Op.NAN:
            donors = zip(term.params[1], args[1:], strict=True)
            return nans.settle(term.params[0], args[0], donors, term.params[2])
        return with_operands(term, args)

    return transform(terms, renew, replacements)


def usual(terms: Iterable[Term], given: Iterable[Term] = ()) -> list[Term]:
    """The terms with every freedom, but those given, settled as `run` settles it."""

    def pick(term: Term, args: list[Term]) -> Term:
        if term.op is Op.CHOICE:
            return const(0, term.width)
        if term.op is Op.NAN:
            return nans.usual(make(Op.NAN, term.width, tuple(args), term.params))
        if term.op is Op.APPROX:
            return approximations.nearest(with_operands(term, args))
        return with_operands(term, args)

    return transform(terms, pick, {term: term for term in given})
