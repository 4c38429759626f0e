"""Two units at once. The second runs the same trace, with its own unknowns for all that the two may not share."""

from functools import cache

from cubebuild.prove.engine.launch import Launch
from cubebuild.prove.engine.terms import Condition, Substitution, Term, Varies, atom


class Pairs:
    def __init__(self, launch: Launch) -> None:
        self._launch, self._terms = launch, launch.terms
        self.other = cache(self._other)

    def _other(self, scope: Varies, together: tuple[int, ...] = (), ahead: int | None = None) -> Substitution:
        """A unit of the same scope that is on the same trip of the loops `together`.

        It is on a later trip of the loop `ahead`.
        """
        terms = self._terms

        def rule(unknown: int) -> Term | None:
            node = terms.nodes[unknown]
            if node.traits.varies <= scope and node.args == together[: len(node.args)]:
                return None
            if unknown == ahead:
                return atom(unknown) + terms.unknown((1, terms.intervals[unknown][1]), node.traits, node.args)
            return terms.another(unknown)

        return Substitution(terms, rule)

    def share(self, other: Substitution, scope: Varies) -> Condition:
        """Whether the two are in one cube; or, if they are, in one plane, or are one unit."""
        names = {
            Varies.CUBE: ("CUBE_POS_X", "CUBE_POS_Y", "CUBE_POS_Z"),
            Varies.PLANE: ("PLANE_POS",),
            Varies.UNIT: ("UNIT_POS",),
        }[scope]
        return self._terms.all(*(self._terms.equal(each, other(each)) for each in map(self._launch.builtin, names)))
