"""Run a lifted function on terms instead of numbers, giving its results for every input at once."""

from samebits.lift.symbolic.execution import OPEN_TURNS, Access, Executed, Summary, summarize
from samebits.lift.symbolic.memory import World, argument_address

__all__ = ["OPEN_TURNS", "Access", "Executed", "Summary", "World", "argument_address", "summarize"]
