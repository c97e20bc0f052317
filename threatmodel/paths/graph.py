"""Where text can go, whatever the rules say. The rules only decide which of these hops are open.

A node is a place that holds the text: a source, a sink that feeds others, or a session with its
provenance. A session has two nodes for each provenance, because only a child that came by the text
itself can bring it to a parent that lacked it. One that was handed the text answers a parent that
has it already, taint and all.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

from threatmodel.core.terms import Provenance
from threatmodel.paths.flow import Flow
from threatmodel.paths.sessions import Callers, Session, shares_scope
from threatmodel.paths.steps import Ruling, Step
from threatmodel.policy.proofs.harm import Harm
from threatmodel.workspace.departments.model import Inventory, Tool, Write


class Node(NamedTuple):
    kind: Literal["source", "sink", "received", "acting"]
    name: str
    session: Session | None = None
    provenance: Provenance | None = None


# Uses and hops are never changed, but a frozen class takes three times as long to build.
@dataclass(slots=True, eq=False)
class Use:
    """A session's call of a tool, for one purpose."""

    session: Session
    tool: Tool
    provenance: Provenance
    target: str | None = None
    """The source that it reads or the sink that it writes."""
    write: Write | None = None
    in_place_of: Tool | None = None
    rulings: dict[Hashable, Ruling] = field(default_factory=dict, repr=False)
    """What `Guards` has made of it and of alike uses, by all else that each ruling rests on."""
    harm: Harm | None = field(default=None, repr=False)
    """`alike_uses.harm_in` of it, if that is known."""


class Move(NamedTuple):
    """A use, and the step that shows it."""

    step: Step
    use: Use


@dataclass(slots=True, eq=False)
class Hop:
    start: int
    end: int | None
    """None for a sink that passes nothing on."""
    step: Step | None
    """The step to show, with no ruling yet. None for a link inside one session."""
    use: Use | None = None
    needs: tuple[Move, ...] = ()
    """If this hop enters a sub-agent: the calls that can start it. One must get through."""


class Ends:
    """The sources and sinks, which no candidate changes. Theirs are the first nodes."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        feeding = [
            n for n, sink in inventory.sinks.items() if sink.feeds_sources or sink.feeds_sinks
        ]
        self.sources = {name: number for number, name in enumerate(inventory.sources)}
        self.sinks = {name: number for number, name in enumerate(feeding, len(self.sources))}
        """The node of each sink that passes the text on."""
        self.nodes = [
            *(Node("source", name) for name in self.sources),
            *(Node("sink", name) for name in self.sinks),
        ]
        self.feeds = [
            Hop(start, numbers.get(fed), Step("feed", sink=name, feeds=fed))
            for name, start in self.sinks.items()
            for numbers, names in (
                (self.sources, inventory.sinks[name].feeds_sources),
                (self.sinks, inventory.sinks[name].feeds_sinks),
            )
            for fed in names
        ]
        self.follows = {name: self._follows(name) for name in inventory.sinks}

    def _follows(self, first: str) -> list[tuple[str, tuple[Step, ...]]]:
        """A sink and the sinks that follow from it with no agent, each by its shortest chain."""
        chains: list[tuple[str, tuple[Step, ...]]] = [(first, ())]
        seen = {first}
        for name, feeds in chains:
            for fed in self.inventory.sinks[name].feeds_sinks:
                if fed not in seen:
                    seen.add(fed)
                    chains.append((fed, (*feeds, Step("feed", sink=name, feeds=fed))))
        return chains


class Graph:
    """Made by `building.graph_of`. Workspaces that differ only in their rules mostly share one."""

    def __init__(
        self,
        ends: Ends,
        callers: Callers,
        nodes: Sequence[Node],
        hops: Sequence[Hop],
        uses_of: Mapping[Session, Sequence[Use]],
    ) -> None:
        self.ends = ends
        self.inventory = inventory = ends.inventory
        """For its sources and sinks. The agents are those of the sessions."""
        self.sources = ends.sources
        """The node of each source. Its number is also the source's bit in a set of sources."""
        self.outside = sum(
            1 << n for name, n in self.sources.items() if inventory.sources[name].outside
        )
        self.callers, self.nodes, self.hops, self.uses_of = callers, nodes, hops, uses_of
        self.flows: dict[bytes, Flow] = {}
        """By which hops they keep. The searches of one graph mostly have the same ones."""

    @cached_property
    def uses(self) -> list[Use]:
        return list(chain.from_iterable(self.uses_of.values()))

    @cached_property
    def acting(self) -> list[tuple[int, Session]]:
        """The nodes at which a session makes its calls."""
        nodes = enumerate(self.nodes)
        return [(n, each.session) for n, each in nodes if each.kind == "acting" and each.session]

    @cached_property
    def under_rules_of(self) -> dict[Session, list[Session]]:
        """For each session, those that it can start in its own scope."""
        children: dict[Session, list[Session]] = {}
        for child, callers in self.callers.items():
            for caller, tool in callers:
                if shares_scope(tool):
                    children.setdefault(caller, []).append(child)
        return children

    @cached_property
    def links(self) -> list[Hop]:
        """The hops after which the text can go on."""
        return [hop for hop in self.hops if hop.end is not None]

    @cached_property
    def links_from(self) -> list[list[int]]:
        """For each node, the places in `links` of those that start there."""
        found: list[list[int]] = [[] for _ in self.nodes]
        for at, hop in enumerate(self.links):
            found[hop.start].append(at)
        return found

    @cached_property
    def harmed_at(self) -> dict[int, dict[str, None]]:
        """For each node, the sinks of `harms` that it has a hop to, in their order there."""
        found: dict[int, dict[str, None]] = defaultdict(dict)
        for sink, harms in self.harms.items():
            for hop, _ in harms:
                found[hop.start][sink] = None
        return dict(found)

    @cached_property
    def link_uses(self) -> list[Use | None]:
        return [hop.use for hop in self.links]

    @cached_property
    def entries(self) -> list[tuple[tuple[Move, ...], list[int]]]:
        """The `needs` of each sub-agent, with the places in `links` of those that have them."""
        found: dict[int, tuple[tuple[Move, ...], list[int]]] = {}
        for at, hop in enumerate(self.links):
            if hop.needs:
                found.setdefault(id(hop.needs), (hop.needs, []))[1].append(at)
        return list(found.values())

    @cached_property
    def harms(self) -> dict[str, list[tuple[Hop, tuple[Step, ...]]]]:
        """For each sink, the hops that harm it and the feeds that lead on to it."""
        harms, follows = defaultdict(list), self.ends.follows
        for hop in self.hops:
            if (step := hop.step) and step.sink and step.kind != "feed":
                for sink, feeds in follows[step.sink]:
                    harms[sink].append((hop, feeds))
        return dict(harms)
