"""Apply many atomic updates as if one thread after another, without a call for each.

For a contended address we guess what each thread finds there, and keep the guess only as far as
the update's own term confirms it. So the guesses decide the speed and never the result.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from samebits.evaluate import Evaluator
from samebits.lift.program import Atomic
from samebits.machine.launch import Array
from samebits.terms import Term, variables

_Update = Callable[[Array, Array], Array]  # (threads, what they find) -> what they leave


def apply_in_order(
    effect: Atomic, operands: Mapping[Term, Array], place_of: Array, cells: Array
) -> Array:
    """Thread `i` updates `cells[place_of[i]]`, in place. Returns what each thread found."""
    others, evaluator = _compiled(effect.old, effect.update)

    def update(threads: Array, found: Array) -> Array:
        left: Array = evaluator(found, *(operands[term][threads] for term in others))[0]
        return left

    queue = np.argsort(place_of, kind="stable")
    lengths = np.bincount(place_of)
    starts = np.cumsum(lengths) - lengths
    found = np.empty(len(place_of), cells.dtype)
    waiting = np.arange(len(cells))
    turn = 0
    # A turn serves one thread at every address; that pays while the addresses are many.
    while len(waiting) and lengths[waiting].max() - turn <= 8 * len(waiting):
        threads = queue[starts[waiting] + turn]
        found[threads] = cells[waiting]
        cells[waiting] = update(threads, cells[waiting])
        turn += 1
        waiting = waiting[lengths[waiting] > turn]
    for place in waiting:
        threads = queue[starts[place] + turn : starts[place] + lengths[place]]
        cells[place] = _serve_queue(update, threads, cells[place : place + 1], found)[0]
    return found


@lru_cache(maxsize=64)
def _compiled(old: Term, update: Term) -> tuple[list[Term], Evaluator]:
    others = [term for term in variables([update]) if term is not old]
    return others, Evaluator([update], [old, *others])


def _serve_queue(update: _Update, queue: Array, value: Array, found: Array) -> Array:
    window = len(queue)
    while len(queue):
        threads = queue[:window]
        served, best, left = 0, value, value
        for guess in _guesses(value, update(threads, np.zeros(len(threads), value.dtype))):
            after = update(threads, guess)
            wrong = np.flatnonzero(after[:-1] != guess[1:])
            right = int(wrong[0]) + 1 if len(wrong) else len(threads)
            if right > served:
                served, best, left = right, guess, after
        found[queue[:served]] = best[:served]
        value, queue, window = left[served - 1 : served], queue[served:], 16 + 4 * served
    return value


def _guesses(first: Array, on_zero: Array) -> list[Array]:
    """What each thread finds if the update does nothing, exchanges, or adds."""
    terms = np.concatenate([first, on_zero[:-1]])
    guesses = [np.repeat(first, len(terms)), terms, np.cumsum(terms, dtype=terms.dtype)]
    if terms.itemsize > 1:
        with np.errstate(all="ignore"):
            guesses.append(np.cumsum(terms.view(f"f{terms.itemsize}")).view(terms.dtype))
    return guesses
