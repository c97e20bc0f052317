"""What the menus offer, and the rule that a set of choices makes."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.masking import MASKED, mask_data
from threatmodel.core.terms import Effect
from threatmodel.policy.columns.arguments import decode
from threatmodel.policy.globs import Globs, escape
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.wishes import Wish
from threatmodel.runtimes.harness import harnesses
from threatmodel.traces.stored import arguments
from threatmodel.widgets.bench.draft import FILE, Place
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.calls.offers import Offer, tools_like
from threatmodel.workspace.departments.arguments import declared_arguments
from threatmodel.workspace.scopes import ScopeKey

TESTS: dict[str, Globs] = {
    "is": ("{}",),
    "starts with the words": ("{}", "{} *"),
    "starts with": ("{}*",),
    "ends with": ("*{}",),
    "contains": ("*{}*",),
    "fits the glob": (),
}
SESSIONS = ("in any session", "in untrusted sessions", "in trusted sessions")

_SAMPLE = 500
_MOST_VALUES = 30
_USUAL = {"bash": "command", "webfetch": "url"} | dict.fromkeys(
    ("read", "edit", "write"), "filePath"
)


@dataclass(frozen=True)
class Condition:
    argument: str
    test: str
    value: str

    @property
    def globs(self) -> str | Globs:
        globs = tuple(form.format(escape(self.value)) for form in TESTS[self.test]) or (self.value,)
        return globs if len(globs) > 1 else globs[0]


@dataclass(frozen=True)
class Choices:
    effect: Effect
    tool: str
    conditions: tuple[Condition, ...] = ()
    sessions: str = SESSIONS[0]
    reason: str = ""


def language_at(bench: Bench, key: ScopeKey, place: Place) -> str:
    """The language in which a rule for the edited place is written."""
    scope = bench.workspace.scope_at(key)
    own = (policy.language for _, policy in scope.documents if FILE + policy.name == place)
    return next(own, ENGINE.name if scope.engine else scope.native[0][0].name)


def tools_of(bench: Bench) -> list[str]:
    """Under the names that the engine's rules use. A harness's file gets its own."""
    found = {tool.engine_name for tool in bench.workspace.inventory.tools.values()}
    found.update(name for _, name in (bench.replay.calls.tool_names if bench.replay else ()))
    return sorted({*found, *_USUAL})


def arguments_of(bench: Bench, tool: str) -> dict[str, list[str]]:
    """The tool's arguments, each with its commonest recorded values. Credentials are left out."""
    tools = (each for each in bench.workspace.inventory.tools.values() if each.engine_name == tool)
    declared = (name for each in tools for name in declared_arguments(each.input_schema) or ())
    found = {name: Counter[str]() for name in (*filter(None, [_USUAL.get(tool)]), *declared)}
    for call in _sample(bench, tool):
        for name, value in mask_data(call).items():
            values, text = found.setdefault(name, Counter()), str(value)
            if MASKED not in text and len(text) < 100 and text.isprintable():
                values[text] += 1
    return {
        name: [text for text, _ in each.most_common(_MOST_VALUES)] for name, each in found.items()
    }


def offer_of(bench: Bench, key: ScopeKey, place: Place, choices: Choices) -> Offer:
    """Raises `InputError` if the choices make no rule yet, or none that the language can say."""
    effect, tool, conditions = choices.effect, choices.tool, choices.conditions
    names = [each.argument for each in conditions]
    if not all(each.argument and each.value for each in conditions):
        raise InputError("Give each condition an argument and a value, or remove it.")
    if len(set(names)) < len(names):
        raise InputError("A rule has one condition for each argument. Join the two in one glob.")
    language, start = language_at(bench, key, place), Offer.nothing(bench)
    tool = _in_engine_names(tool, language)
    wish = Wish(
        effect,
        tool if language == ENGINE.name else tools_like(tool),
        tuple((escape(each.argument), each.globs) for each in conditions),
        only_tainted=choices.sessions == SESSIONS[1],
        only_trusted=choices.sessions == SESSIONS[2],
        id=start.free_id(f"{effect}-{tool}"),
        reason=choices.reason or None,
    )
    offer = start.granting(key, [wish], language, place)
    if not offer.lines:
        raise InputError(offer.note or "This adds nothing to the file.")
    where = " and ".join(f"{each.argument} {each.test} {each.value}" for each in conditions)
    words = ["Ask before" if effect == "ask" else effect.capitalize(), tool]
    words += [f"where {where}"] * bool(where) + [choices.sessions] * (
        choices.sessions != SESSIONS[0]
    )
    doubt = ""
    if tool not in (known := tools_of(bench)):
        doubt = (
            f"No recorded call and no department has the tool '{tool}'.{did_you_mean(tool, known)}"
        )
    return offer.named(" ".join(words), doubt)


def _in_engine_names(tool: str, language: str) -> str:
    known = harness.tools.get(tool) if (harness := harnesses().get(language)) else None
    return known.engine_name if known else tool


def _sample(bench: Bench, tool: str) -> list[dict[str, Any]]:
    if not (replay := bench.replay):
        return []
    rows = np.flatnonzero(replay.calls.where(pl.col("engine_tool") == tool))[-_SAMPLE:]
    return decode(arguments(replay.traces, pl.Series(rows)).drop_nulls().to_list())
