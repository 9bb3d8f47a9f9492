"""What depends on the order of threads: races, stale caches, and sums made with float atomics."""

import numpy as np

from samebits.formats import Format
from samebits.lift.program import Atomic, Load
from samebits.machine.launch import Array
from samebits.machine.memory import Region
from samebits.terms import Op, walk
from samebits.verify.kernel.recording import Access, Recording
from samebits.verify.kernel.trails import numbers_of


def has_race(recording: Recording) -> bool:
    """Whether one thread writes a buffer's byte that another uses, with no barrier between.

    Threads that store to one place in one instruction count as the last of them.
    """
    return _first_race(recording, recording.outputs, 1) is not None


def missing_barrier(source: Recording, target: Recording) -> Access | None:
    """An access at which the target's threads race, where barriers keep the source's from it.

    The machine runs threads side by side, so this fault would show in no value.
    """

    def race(run: Recording, together: int) -> Access | None:
        regions = [run.memory.shared, *run.outputs] if is_short_of_one else [run.memory.shared]
        return _first_race(run, regions, together)

    if not source.barriers():
        return None
    is_short_of_one = target.barriers() < source.barriers()
    # Only in lockstep do the lanes of one warp keep their order without a barrier.
    sizes = [target.batch.warp_size, *[1] * (is_short_of_one and not target.side.program.lockstep)]
    for together in sizes:
        if (found := race(target, together)) and not race(source, together):
            return found
    return None


def stale_read(recording: Recording) -> Access | None:
    """A load, through a cache that is not coherent, of what the kernel has written."""
    every = recording.accesses()
    for region in dict.fromkeys(each.part.region for each in every if _is_incoherent(each)):
        written = np.zeros(len(region.data), bool)
        for access in (each for each in every if each.part.region is region):
            places = access.part.offsets[:, None] + np.arange(access.size)
            if access.writes:
                written[places] = True
            elif _is_incoherent(access) and written[places].all(axis=1).any():
                return access
    return None


def _is_incoherent(access: Access) -> bool:
    return isinstance(access.act.effect, Load) and not access.act.effect.is_coherent


def _first_race(recording: Recording, regions: list[Region], together: int) -> Access | None:
    """Each run of `together` threads counts as one."""
    stride = recording.batch.stride // together
    every = recording.accesses()
    for region in regions:
        accesses = [each for each in every if each.part.region is region]
        if not any(access.writes for access in accesses):
            continue
        # For each byte, the last thread to read and to write it, and the epoch.
        last = np.full((2, 2, len(region.data)), -1, np.int32)
        for access in accesses:
            if isinstance(access.act.effect, Atomic):
                continue
            places = access.part.offsets[:, None] + np.arange(access.size)
            threads = access.threads[:, None] // together
            for thread, epoch in last if access.writes else last[1:]:
                other = thread[places]
                unordered = (epoch[places] == access.epoch) | (other // stride != threads // stride)
                if ((other >= 0) & (other != threads) & unordered).any():
                    return access
            last[int(access.writes), 0, places] = threads
            last[int(access.writes), 1, places] = access.epoch
    return None


def reordering_error(recording: Recording, region: Region, fmt: Format) -> Array | None:
    """For each element, how far another order of its atomic additions can move it; -1 if none.

    Two sums of the same n numbers differ by at most n epsilons of the sum of their sizes.
    """
    size = fmt.bits // 8
    final = region.data[: len(region.data) // size * size].view(f"u{size}")
    places, values = [], []
    for access in recording.accesses():
        effect = access.act.effect
        if access.part.region is region and isinstance(effect, Atomic) and access.size % size == 0:
            found = recording.events[access.event].written[access.act.results[effect.old]]
            if any(term.op is Op.FADD for term in walk([effect.update])):
                for lane in range(access.size // size):
                    places.append(access.part.offsets // size + lane)
                    values.append((found[access.part.which] >> fmt.bits * lane).astype(final.dtype))
    if not places:
        return None
    place = np.concatenate([*places, np.arange(len(final))])
    order = np.argsort(place, kind="stable")
    place, history = place[order], numbers_of(fmt, np.concatenate([*values, final]))[order]
    with np.errstate(invalid="ignore", over="ignore"):
        is_first = np.diff(place, prepend=-1) != 0
        sizes = np.bincount(place, np.abs(np.where(is_first, history, np.diff(history, prepend=0))))
        additions = np.bincount(place) - 1
        error = additions * sizes * 2.0**-fmt.fraction_bits
    error[~(sizes < fmt.to_float(fmt.max_finite))] = np.inf
    return np.where(additions > 1, error, additions - 1)
