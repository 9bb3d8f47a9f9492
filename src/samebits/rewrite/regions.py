"""Disjoint sets, for the parts of a function that hang together."""

from typing import Generic, TypeVar

Member = TypeVar("Member")


class Regions(Generic[Member]):
    def __init__(self) -> None:
        self._parents: dict[Member, Member] = {}

    def find(self, member: Member) -> Member:
        """The member that stands for the whole region."""
        parents, root = self._parents, member
        while root in parents:
            root = parents[root]
        while member != root:
            parents[member], member = root, parents[member]
        return root

    def join(self, one: Member, other: Member) -> None:
        one, other = self.find(one), self.find(other)
        if one != other:
            self._parents[one] = other
