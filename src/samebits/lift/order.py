"""Order blocks so that running the earliest waiting one first makes threads reconverge.

Every block comes after its predecessors, back edges aside, and a loop before its exits.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from samebits.lift.program import Block, Branch, Jump


def successors(block: Block) -> tuple[str, ...]:
    match block.terminator:
        case Jump(target):
            return (target,)
        case Branch(_, if_true, if_false):
            return (if_true, if_false)
        case _:
            return ()


def reconverging_order(blocks: Sequence[Block]) -> list[Block]:
    """The blocks that the entry can reach, the entry first."""
    by_label = {block.label: block for block in blocks}
    labels = _reverse_postorder(blocks[0].label, by_label)
    rank = {label: index for index, label in enumerate(labels)}
    predecessors: dict[int, list[int]] = defaultdict(list)
    for label in labels:
        for successor in successors(by_label[label]):
            predecessors[rank[successor]].append(rank[label])

    headers: dict[int, list[int]] = defaultdict(list)  # Of the loops around a block, outer first.
    for header in range(len(labels)):
        pending = [latch for latch in predecessors[header] if latch >= header]
        body = {header} if pending else set()
        while pending:
            member = pending.pop()
            if member not in body and member > header:
                body.add(member)
                pending += predecessors[member]
        for member in body:
            headers[member].append(header)
    labels.sort(key=lambda label: (*headers[rank[label]], rank[label]))
    return [by_label[label] for label in labels]


def _reverse_postorder(entry: str, blocks: Mapping[str, Block]) -> list[str]:
    finished: list[str] = []
    seen = {entry}
    stack = [(entry, list(successors(blocks[entry])))]
    while stack:
        label, remaining = stack[-1]
        if not remaining:
            finished.append(label)
            stack.pop()
        elif (successor := remaining.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, list(successors(blocks[successor]))))
    return finished[::-1]
