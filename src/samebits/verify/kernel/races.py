"""Find launches whose outcome depends on the order of threads, and so proves nothing."""

import numpy as np

from samebits.lift.program import Atomic
from samebits.verify.kernel.recording import Recording


def has_race(recording: Recording) -> bool:
    """Whether one thread writes a buffer's byte that another uses, with no barrier between.

    Threads that store to one place in one instruction count as the last of them.
    """
    stride = recording.batch.stride
    every = recording.accesses()
    for region in recording.outputs:
        accesses = [each for each in every if each.part.region is region]
        if not any(access.writes for access in accesses):
            continue
        # For each byte, the last thread to read and to write it, and the epoch.
        last = np.full((2, 2, len(region.data)), -1, np.int32)
        for access in accesses:
            if isinstance(access.act.effect, Atomic):
                continue
            places = access.part.offsets[:, None] + np.arange(access.size)
            threads = access.threads[:, None]
            for thread, epoch in last if access.writes else last[1:]:
                other = thread[places]
                unordered = (epoch[places] == access.epoch) | (other // stride != threads // stride)
                if ((other >= 0) & (other != threads) & unordered).any():
                    return True
            last[int(access.writes), 0, places] = threads
            last[int(access.writes), 1, places] = access.epoch
    return False
