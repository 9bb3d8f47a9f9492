"""Shuffles and ballots: what the lanes of a warp exchange.

Lanes that wait for each other may do so at different instructions, so an exchange takes several
groups, and gives each the registers that its own instruction writes.
"""

from collections.abc import Sequence

import numpy as np

from samebits.lift.program import Ballot, Shuffle
from samebits.machine.group import Group
from samebits.machine.launch import Array
from samebits.terms import Term


def lane_masks(flags: Array, warp_size: int) -> Array:
    """One flag for each thread becomes one mask for each warp."""
    return np.packbits(flags, bitorder="little").view(f"u{warp_size // 8}")


def present(groups: Sequence[Group], size: int) -> Array:
    flags = np.zeros(size, bool)
    for group in groups:
        flags[group.threads] = True
    return flags


def awaited(group: Group, absent: Array, warp_size: int) -> Array:
    """For each thread of a group, the mask of its members that are `absent`."""
    effect = group.act.effect
    assert isinstance(effect, Shuffle | Ballot)
    assert effect.members is not None
    missing: Array = lane_masks(absent, warp_size)[group.threads // warp_size]
    missing &= group.operand(effect.members).astype(missing.dtype)
    guard = group.guard()
    return missing if guard is None else missing * guard


def sources(group: Group, effect: Shuffle, warp_size: int, threads: Array | None = None) -> Array:
    """The thread that each thread of a group reads."""
    lanes = group.operand(effect.lane).astype(np.intp) & (warp_size - 1)
    lanes |= (group.threads if threads is None else threads) & -warp_size
    return lanes


def exchange(groups: Sequence[Group], size: int, warp_size: int) -> list[dict[Term, Array]]:
    """The results of groups that are all at shuffles of one shape, or all at ballots."""
    whole = len(groups) == 1 and groups[0].holds_whole(warp_size)
    if whole:
        size = len(groups[0].threads)
    # Whole warps can stay where they are in the group's arrays.
    places = [np.arange(size)] if whole else [group.threads for group in groups]

    def pooled(arrays: Sequence[Array], otherwise: int = 0) -> Array:
        if whole:
            return arrays[0]
        pool = np.full(size, otherwise, arrays[0].dtype)
        for place, array in zip(places, arrays, strict=True):
            pool[place] = array
        return pool

    results: list[dict[Term, Array]] = [{} for _ in groups]
    if isinstance(groups[0].act.effect, Ballot):
        masks = lane_masks(pooled([_vote(group) for group in groups]), warp_size)
        for group, place, result in zip(groups, places, results, strict=True):
            ballot = group.act.effect
            assert isinstance(ballot, Ballot)
            mask = np.repeat(masks, warp_size) if whole else masks[place // warp_size]
            members = ballot.members
            result[ballot.result] = mask if members is None else mask & group.operand(members)
        return results

    shuffles = [effect for group in groups if isinstance(effect := group.act.effect, Shuffle)]
    sent = list(zip(groups, shuffles, strict=True))
    read = [sources(*pair, warp_size, place) for pair, place in zip(sent, places, strict=True)]
    for index in range(len(shuffles[0].values)):
        bits = pooled([group.operand(shuffle.values[index].bits) for group, shuffle in sent])
        for (group, shuffle), source, result in zip(sent, read, results, strict=True):
            slot = shuffle.results[index]
            result[slot.bits] = bits.take(source)
            if slot.poison in group.act.results:
                flags = [_poison(each, effect.values[index].poison) for each, effect in sent]
                result[slot.poison] = pooled(flags, otherwise=True).take(source)
    return results


def _vote(group: Group) -> Array:
    ballot = group.act.effect
    assert isinstance(ballot, Ballot)
    guard = group.guard()
    votes = group.operand(ballot.predicate)
    return votes if guard is None else votes & guard


def _poison(group: Group, flag: Term | None) -> Array:
    return np.zeros(len(group.threads), bool) if flag is None else group.operand(flag)
