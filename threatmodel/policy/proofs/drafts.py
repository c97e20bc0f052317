"""A call that meets a demand, or a proof that there is none."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations, product
from math import prod

from threatmodel.core.memory import Memo
from threatmodel.core.terms import ORIGINS, PROVENANCES, Origin
from threatmodel.policy.call import Call, hidden_on_backend
from threatmodel.policy.conditions import (
    ArgumentCondition,
    ArgumentFits,
    Condition,
    OriginIs,
    ProvenanceIs,
    ToolFits,
)
from threatmodel.policy.evaluate import Decision, Facts, RuleSet, decide, try_rule
from threatmodel.policy.globs import Globs, escape, fits, literal_text
from threatmodel.policy.proofs.commands import Value, find_command
from threatmodel.policy.proofs.harm import Demand
from threatmodel.policy.proofs.programs import StrangersCommand
from threatmodel.policy.proofs.text_kinds import ANY_TEXT, TooHard, Wanted
from threatmodel.policy.proofs.texts import find_text
from threatmodel.policy.rules import Rule

MAX_PLACINGS = 256
MAX_KEY_GLOBS = 6


@dataclass(frozen=True)
class Draft:
    demand: Demand
    call: Call
    is_witness: bool
    """False if `call` only stands in for one that may exist."""

    def holds(self, condition: Condition, among: int) -> int:
        """As `Facts`: the demand is taken as met, even where the stand-in does not meet it."""
        if condition in self.demand.yes:
            return among
        return 0 if condition in self.demand.no else self.call.holds(condition, among)

    def decision(self, ruleset: RuleSet) -> Decision:
        """On the call as one part. Many rule sets meet a draft, and each rule is tried once."""
        reached = ruleset.with_rules(filter(self._is_reached.__getitem__, ruleset.rules))
        ((decision, _),) = decide(reached, self.call if self.is_witness else self, 1).decisions
        return decision

    @cached_property
    def _is_reached(self) -> Memo[Rule, bool]:
        facts: Facts = self.call if self.is_witness else self
        return Memo(lambda rule: any(try_rule(rule, facts, 1)))


@lru_cache(maxsize=1 << 13)
def draft(demand: Demand) -> Draft | None:
    """None proves that no call meets the demand."""
    yes, no = demand.yes, demand.no
    provenances = [each for each in PROVENANCES if _can_be(ProvenanceIs(each), demand)]
    origins = [each for each in ORIGINS if _can_be(OriginIs(each), demand)]
    if not provenances or not origins or not set(yes).isdisjoint(no):
        return None
    tool = None
    try:
        tools = tuple(each.globs for each in yes if isinstance(each, ToolFits))
        others = _joined(each.globs for each in no if isinstance(each, ToolFits))
        tool = find_text(tools, ("", *others), Wanted("some_tool"))
        values = None if tool is None else _Arguments(demand, origins).values()
    except TooHard:
        return Draft(demand, Call(tool or "some_tool", {}, provenances[0], origins[0]), False)
    if tool is None or values is None:
        return None
    arguments = {name: value.value for name, value in values.items()}
    call = Call(tool, arguments, provenances[0], origins[0])
    meets = all(map(call.meets, yes)) and not any(call.holds(each, 1) for each in no)
    return Draft(demand, call, meets and _shown(values))


def _shown(values: dict[str, Value]) -> bool:
    return all(value.shown for value in values.values())


def _can_be(fact: ProvenanceIs | OriginIs, demand: Demand) -> bool:
    required = (each for each in demand.yes if type(each) is type(fact))
    return fact not in demand.no and all(each == fact for each in required)


def _joined(lists: Iterable[Globs]) -> Globs:
    return tuple(glob for globs in lists for glob in globs)


class _Arguments:
    """Decides which argument meets each condition. A call may have any number, by any name."""

    def __init__(self, demand: Demand, origins: list[Origin]) -> None:
        self.on_backend = origins == ["backend"]
        self.yes = [each for each in demand.yes if isinstance(each, ArgumentFits)]
        self.no = [each for each in demand.no if isinstance(each, ArgumentFits)]
        self.command_yes, self.command_no = (
            [c for c in side if isinstance(c, ArgumentCondition) and type(c) is not ArgumentFits]
            for side in (demand.yes, demand.no)
        )
        self.wanted = dict(demand.arguments)
        keys = (literal_text(each.key) for each in (*self.yes, *self.no))
        # Any other name is known to the conditions only by the key globs that it fits.
        self.known = list(
            dict.fromkeys([*self.wanted, *(k for k in keys if k is not None), "command"])
        )

    def values(self) -> dict[str, Value] | None:
        # An argument of its own can do no harm to the others, so it is used wherever it can be.
        apart = [each for each in self.yes if self._new_argument(each, ())]
        placed = [each for each in self.yes if each not in apart]
        options = [[name for name in self.known if fits((each.key,), name)] for each in placed]
        if prod(map(len, options)) > MAX_PLACINGS:
            raise TooHard
        stand_in = None
        for names in product(*options):
            placing = list(zip(names, placed, strict=True))
            values = self._known_arguments(placing)
            if values is not None and _shown(values):
                return self._with_new_arguments(self._reused(placing, apart) or values, apart)
            stand_in = stand_in or values
        return stand_in

    def _reused(
        self, placing: list[tuple[str, ArgumentFits]], apart: list[ArgumentFits]
    ) -> dict[str, Value] | None:
        """A path under `.ssh/` is more telling as the file to write than in a note beside it."""
        if not (placing and apart):
            return None
        name = placing[0][0]
        more = [(name, each) for each in apart if fits((each.key,), name)]
        with suppress(TooHard):
            if (values := self._known_arguments([*placing, *more])) and _shown(values):
                return values
        return None

    def _known_arguments(self, placing: list[tuple[str, ArgumentFits]]) -> dict[str, Value] | None:
        values = {}
        names = [
            *(name for name, wanted in self.wanted.items() if not wanted.optional),
            *(name for name, _ in placing),
            *["command"] * bool(self.command_yes),
        ]
        for name in dict.fromkeys(names):
            value = self._value(name, [each for at, each in placing if at == name])
            if value is None:
                return None
            values[name] = value
        return values

    def _with_new_arguments(
        self, values: dict[str, Value], conditions: list[ArgumentFits]
    ) -> dict[str, Value]:
        for condition in conditions:
            call = Call("", {name: value.value for name, value in values.items()})
            if not call.meets(condition):
                values.update(self._new_argument(condition, tuple(values)))
        return values

    def _new_argument(self, condition: ArgumentFits, taken: tuple[str, ...]) -> dict[str, Value]:
        if literal_text(condition.key) is not None:
            return {}
        keys = sorted({each.key for each in self.no if literal_text(each.key) is None})
        if len(keys) > MAX_KEY_GLOBS:
            raise TooHard
        used = tuple(map(escape, (*self.known, *taken)))
        for size in range(len(keys), -1, -1):
            for avoided in combinations(keys, size):
                name = find_text(((condition.key,),), (*avoided, *used, ""), Wanted("note"))
                if name is not None and (value := self._value(name, [condition])):
                    return {name: value}
        return {}

    def _value(self, name: str, yes: list[ArgumentFits]) -> Value | None:
        no = [each for each in self.no if fits((each.key,), name)]
        if self.on_backend and hidden_on_backend(name):
            no = []
        wanted = self.wanted.get(name, ANY_TEXT)
        is_command = isinstance(wanted, StrangersCommand)
        if name == "command" and (is_command or wanted is ANY_TEXT):
            return find_command((*yes, *self.command_yes), (*no, *self.command_no), wanted)
        if is_command:
            # The engine parses no other argument, so only the conditions on the text apply.
            yes, no = ([replace(each, key="command") for each in side] for side in (yes, no))
            return find_command(tuple(yes), tuple(no), wanted)
        avoid = _joined(each.globs for each in no)
        text = find_text(tuple(each.globs for each in yes), avoid, wanted)
        return None if text is None else Value(wanted.value(text), wanted.is_witness(text))
