"""Changes that would close one path. Each is tried, and offered only if it does."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

from threatmodel.advice.candidate import as_candidate
from threatmodel.advice.fixes.changes import Change, Options, as_edits
from threatmodel.advice.fixes.solve import solve
from threatmodel.advice.needs import Stop, gate_needed
from threatmodel.advice.price import Price, Pricing
from threatmodel.core.errors import InputError
from threatmodel.core.words import listed
from threatmodel.paths.gate_order import STRENGTH, is_open
from threatmodel.paths.model import Path
from threatmodel.paths.steps import Step
from threatmodel.policy.wishes import Wish
from threatmodel.widgets.bench.opening import with_candidates
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.calls.offers import Offer, tools_like
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.departments.abilities import callable_tools
from threatmodel.workspace.scopes import ScopeKey

_Means = Literal["remove", "arguments", "tool"]

_MOST_OFFERS = 6
_MOST_ROUNDS = 20


class Closing(NamedTuple):
    offer: Offer
    price: Price | None
    """What it adds in honest sessions, once enforced. None without traces."""
    meets_tier: bool
    """False if it only puts an ask on what should never be possible."""


def needs_closing(path: Path) -> bool:
    return is_open(path.gate_now) or _is_weak(path, _needed(path))


def ways_to_close(bench: Bench, path: Path) -> list[Closing]:
    """Those that meet the tier come first, the cheapest first, and among those the gentlest."""
    start, needed = Offer.nothing(bench), _needed(path)
    by_rules = _is_weak(path, needed)
    if by_rules:
        tried = (*_for_the_engine(start, path), *_for_harnesses(start, path))
        least: Stop = "ask" if is_open(path.gate) else needed
        offers = [each for each in tried if not _is_weak(_after(each, path), least)]
    else:
        offers = [each] if (each := _enforced(start, path)) else []
    offers = [each for each in offers if not any(change.opened for change in each.paths or ())]
    pricing = bench.replay and Pricing(bench.replay.traces, bench.workspace)

    @cache
    def load(offer: Offer, pricing: Pricing) -> Price:
        return pricing.price(offer.workspace.with_mode("enforce") if by_rules else offer.workspace)

    # The same change for a wider scope is shown only if it has some other price or gain.
    found: dict[object, Closing] = {}
    for each in offers:
        price = load(each, pricing) - load(start, pricing) if pricing else None
        closing = Closing(each, price, not _is_weak(_after(each, path), needed))
        found.setdefault((each.title.split(" for ")[0], price, len(each.paths or ())), closing)
    return sorted(found.values(), key=_rank)[:_MOST_OFFERS]


def _rank(closing: Closing) -> tuple[bool, int, int]:
    price = closing.price or Price(0, 0, None)
    return not closing.meets_tier, price.blocked, price.asks


def _needed(path: Path) -> Stop:
    return gate_needed(path.end) or "ask"


def _is_weak(path: Path | None, needed: Stop) -> bool:
    return path is not None and STRENGTH[path.gate] < STRENGTH[needed]


def _after(offer: Offer, path: Path) -> Path | None:
    paths = offer.results.paths
    return path if paths is None else paths.pair(path.source, path.sink)


def _key(step: Step) -> ScopeKey:
    return "agent", str(step.under or step.agent)


def _enforced(offer: Offer, path: Path) -> Offer | None:
    """Several agents may each give the path a way."""
    names: list[str] = []
    while (now := _after(offer, path)) and is_open(now.gate_now):
        scopes = (offer.workspace.scope_at(_key(step)) for step in reversed(now.calls))
        if not (scope := next((each for each in scopes if each.mode != "enforce"), None)):
            return None
        names.append(scope.name)
        offer = offer.with_draft(offer.trial.with_mode(("agent", scope.name), "enforce"))
    return offer.named(f"Switch {listed(names)} to enforce")


def _with_changes(start: Offer, changes: Collection[Change]) -> Offer:
    candidate = candidate_of(as_candidate(as_edits(start.workspace, changes)))
    offer = start.with_draft(with_candidates(start.trial, [candidate]))
    return offer.named(" ".join(each.sentence for each in sorted(changes)).rstrip("."))


def _for_the_engine(start: Offer, path: Path) -> Iterator[Offer]:
    """Each single change that bears on the way shown, or else the fewest that close all ways."""
    workspace, needed = start.workspace, _needed(path)
    if not all(workspace.scope_at(_key(step)).engine for step in path.calls):
        return

    closed = False
    # A scope with only a harness's rules raises this, and has offers of its own.
    with suppress(InputError):
        options = Options(workspace)
        changes = options.named(options.for_path(path.steps, needed))
        for change in sorted(changes, key=lambda c: (c.cost, c)):
            yield (offer := _with_changes(start, [change]))
            closed |= change.kind != "remove" and not _is_weak(_after(offer, path), needed)
        if (
            not closed
            and len(both := solve(workspace, None, [(path.source, path.sink)]).changes) > 1
        ):
            yield _with_changes(start, both)


def _for_harnesses(start: Offer, path: Path) -> Iterator[Offer]:
    """Each kind of change is made again on the next weakest way, until none is left."""
    step = path.deciding_step
    if not step or not any(start.workspace.scope_at(_key(each)).obeyed for each in path.calls):
        return
    seen = set()
    kinds: list[tuple[_Means, Stop]] = [
        *(("remove", "ask"), ("arguments", _needed(path))),
        *(("tool", "ask"), ("tool", "deny")),
    ]
    for means, effect in kinds:
        offer, done = start, list[str]()
        while len(done) < _MOST_ROUNDS and (now := _after(offer, path)) and _is_weak(now, effect):
            changed = _tightened(offer, _cause(offer, now), means, effect)
            if not changed or changed.title in done:
                break
            done.append(changed.title)
            offer = changed
        if done and offer.lines not in seen:
            seen.add(offer.lines)
            words = listed(done)
            yield offer.named(words[0].upper() + words[1:])
    if step.tool in start.workspace.inventory.agents[str(step.agent)].tools:
        yield _with_changes(start, [Change("remove", ("agent", str(step.agent)), str(step.tool))])


def _cause(offer: Offer, path: Path) -> Path:
    """If it is open because an agent can rewrite its own rules, a path that does that."""
    rewritten = {step.ruling.after_rewriting for step in path.steps if step.ruling}
    causes = (each for each in offer.results.paths or () if each.sink in rewritten)
    return next((each for each in causes if is_open(each.gate)), path)


def _tightened(offer: Offer, path: Path, means: _Means, effect: Stop) -> Offer | None:
    """Without the allow that lets the witness through, or with a rule on the deciding tool."""
    if not (step := path.deciding_step):
        return None
    key, inventory = _key(step), offer.workspace.inventory
    if means == "remove":
        cut = offer.without(key, step.rule) if step.rule else None
        return cut and cut.named(f"remove the allow {step.rule}")
    tools = callable_tools(inventory, inventory.agents[str(step.agent)])
    tool = next(
        (t for t in tools if (t.name, t.engine_name) == (step.tool, step.engine_tool)), None
    )
    name = tool.short_name if tool and tool.route == "mcp" else str(step.engine_tool)
    writes = tool.writes if tool and not tool.shell and means == "arguments" else ()
    harmful = [each.when for each in writes if each.sink == step.sink] or [()]
    wishes = [Wish(effect, tools_like(name), when) for when in harmful]
    for language, _ in offer.workspace.scope_at(key).obeyed:
        offer = offer.granting(key, wishes, language.name)
    shown = (step.ruling and step.ruling.tool) or name
    calls = (
        f"the calls of {shown} that write {step.sink}" if all(harmful) else f"every call of {shown}"
    )
    return offer.named(f"{'ask before' if effect == 'ask' else 'deny'} {calls}")
