"""Applies a candidate to a workspace's layers and inventory."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location, Problem, did_you_mean
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.workspace.candidates import ChangeSet, NewPolicy, kind_of
from threatmodel.workspace.candidates_documents import Layers, with_documents
from threatmodel.workspace.departments.document import KeyPath
from threatmodel.workspace.departments.model import Agent, Inventory
from threatmodel.workspace.departments.references import EntryKind
from threatmodel.workspace.departments.schema import AgentChange, ScopeChange
from threatmodel.workspace.departments.validation import in_file_order
from threatmodel.workspace.departments.values import quoted
from threatmodel.workspace.layers import LayerReader, policy_name
from threatmodel.workspace.scopes import TOP, Layer, ScopeKey, chain, documents_in_order

_AGENT_LISTS: dict[str, EntryKind] = {
    "tools": "tool",
    "prompt_reads": "source",
    "answer_reaches": "sink",
}


def with_policy(layers: Layers, candidate: NewPolicy, *, standalone: bool) -> Layers:
    """The layers once a policy document has taken its place."""
    top = layers[TOP]
    added = {**layers, TOP: replace(top, in_place=(*top.in_place, candidate.policy))}
    if candidate.add:
        return added
    if candidate.policy.language != ENGINE.name and not candidate.replaces:
        alike = _in_same_layer(layers, candidate)
        if standalone and not alike:
            return added
        name = alike[0] if len(alike) == 1 else _replaced_name(candidate, alike)
    elif standalone and not candidate.replaces:
        kept = (policy for policy in top.policies if policy.language != ENGINE.name)
        return {**layers, TOP: replace(top, policies=(candidate.policy, *kept))}
    else:
        name = _replaced_name(candidate, {policy.name for policy in _linked(layers)})
    new = {id(p): _in_place_of(p, candidate) for p in _linked(layers) if p.name == name}
    return {
        key: replace(layer, policies=tuple(new.get(id(p), p) for p in layer.policies))
        for key, layer in layers.items()
    }


def _linked(layers: Layers) -> list[Policy]:
    return [policy for layer in layers.values() for policy in layer.policies]


def _in_same_layer(layers: Layers, candidate: NewPolicy) -> list[str]:
    """The names of the files that a harness's own file could be meant to replace."""
    new, source = candidate.policy, candidate.source
    own = [policy for policy in _linked(layers) if kind_of(policy) == kind_of(new)]
    same = [policy for policy in own if policy.layer == new.layer]
    # A draft such as proposed.json is in no harness's folder, so its layer is only a default.
    is_draft = source and not source.layer and not _in_settings_folder(source.path)
    return sorted({policy.name for policy in same or (own if is_draft else ())})


def _in_settings_folder(path: Path) -> bool:
    return any(folder.startswith(".") for folder in path.resolve().parent.parts[-2:])


def _in_place_of(old: Policy, candidate: NewPolicy) -> Policy:
    """The candidate under the name, and unless it states its own, in the layer of `old`."""
    new, source = candidate.policy, candidate.source
    if source and new.language == old.language != ENGINE.name:
        trusted = source.trusted and old.trusted
        new = replace(source, layer=source.layer or old.layer, trusted=trusted).read()
    return replace(new, name=old.name)


def _replaced_name(candidate: NewPolicy, names: Iterable[str]) -> str:
    linked = sorted(names)
    wanted = policy_name(candidate.replaces or candidate.name)
    same = [name for name in linked if Path(name).name == wanted]
    if wanted in linked and (candidate.replaces or len(same) == 1):
        return wanted
    if len(same) == 1:
        return same[0]
    if candidate.replaces:
        hint = did_you_mean(wanted[:100], linked)
        raise InputError(f"--replaces: No scope links a policy named {quoted(wanted)}.{hint}")
    choice = f"--replaces NAME (one of {', '.join(linked)}) or --add" if linked else "--add"
    raise InputError(
        f"is a policy document, and its name does not tell which policy it replaces. "
        f"Say what is meant with {choice}, since a guess could hide a deleted deny.",
        Location(str(candidate.file or candidate.name)),
    )


class Editor:
    """Applies a file of changes, collecting every problem before it raises."""

    def __init__(
        self, layers: Layers, inventory: Inventory, candidate: ChangeSet, reader: LayerReader
    ) -> None:
        self.layers = dict(layers)
        self.inventory = inventory
        self.changes = candidate.changes
        self.document = candidate.document
        self.reader = reader
        self.problems = reader.problems
        self.references = reader.references

    def apply(self) -> tuple[Layers, Inventory]:
        edits = list(self._edits())
        for key, change, at in edits:
            without_rules = change.model_copy(update={"rules": None})
            self.layers[key] = self.reader.apply(self.layers[key], without_rules, self.document, at)
        # Removal comes before addition, so that a rule can be replaced under its own id.
        self._remove_rules([edit for edit in edits if edit[1].remove_rules])
        for key, change, at in edits:
            if change.clear_rules:
                self.layers[key] = _cleared(self.layers[key])
            only_rules = ScopeChange(rules=change.rules)
            self.layers[key] = self.reader.apply(self.layers[key], only_rules, self.document, at)
        agents = {
            name: self._agent(self.inventory.agents[name], change)
            for name, change in self.changes.agents.items()
            if name in self.inventory.agents
        }
        if self.problems:
            raise InputError(in_file_order(self.problems))
        layers = with_documents(self.layers, self.changes.documents, self.reader.available)
        if (agents := {**self.inventory.agents, **agents}) == self.inventory.agents:
            return layers, self.inventory
        return layers, replace(self.inventory, agents=agents)

    def _edits(self) -> Iterator[tuple[ScopeKey, ScopeChange, KeyPath]]:
        yield TOP, self.changes, ()
        for kind in ("department", "agent"):
            for name, change in getattr(self.changes, f"{kind}s").items():
                at = (f"{kind}s", name)
                if (kind, name) in self.layers:
                    yield (kind, name), change, at
                else:
                    self.references.report((kind,), name, "", self.document, at)

    def _agent(self, agent: Agent, change: AgentChange) -> Agent:
        stated: dict[str, Any] = {
            key: self.references.resolve(
                kind, names, agent.department, self.document, ("agents", agent.name, key)
            )
            for key, kind in _AGENT_LISTS.items()
            if (names := getattr(change, key)) is not None
        }
        for key in ("origin", "attended"):
            if (value := getattr(change, key)) is not None:
                stated[key] = value
        assumed = tuple(key for key in agent.assumed if key not in stated)
        unanswered = tuple(key for key in agent.unanswered if key not in stated)
        return replace(agent, assumed=assumed, unanswered=unanswered, **stated) if stated else agent

    def _remove_rules(self, edits: list[tuple[ScopeKey, ScopeChange, KeyPath]]) -> None:
        """Take each id out of its scope and of the scopes within it."""
        if not edits:
            return
        removed = {key: set(change.remove_rules) for key, change, _ in edits}
        present: dict[ScopeKey, set[str]] = {key: set() for key in removed}
        edited = {}
        for key, layer in self.layers.items():
            if not layer.policies and not layer.in_place:
                continue
            keys = chain(self.inventory, key)
            documents = documents_in_order(self.layers[each] for each in keys)
            own = {r.id for at, p in documents if at is layer for r in p.rules if r.id}
            for wider in present.keys() & keys:
                present[wider] |= own
            ids = {rule_id for wider in keys for rule_id in removed.get(wider, ())}
            policies, in_place = _without(layer.policies, ids), _without(layer.in_place, ids)
            if (policies, in_place) != (layer.policies, layer.in_place):
                edited[key] = replace(layer, policies=policies, in_place=in_place)
        for key, change, at in edits:
            for index, rule_id in enumerate(change.remove_rules):
                if rule_id not in present[key]:
                    message = f"remove_rules: {self._why_absent(rule_id, key, present[key])}"
                    place = self.document.locate(*at, "remove_rules", index)
                    self.problems.append(Problem(message, place))
        self.layers |= edited

    def _why_absent(self, rule_id: str, key: ScopeKey, present: set[str]) -> str:
        if any(rule.id == rule_id for rule in ENGINE.built_in):
            return f"{quoted(rule_id)} is built into the engine. Add a later rule to override it."
        wider = (self.layers[each] for each in chain(self.inventory, key))
        for layer, policy in documents_in_order(wider):
            if any(rule.id == rule_id for rule in policy.rules):
                return (
                    f"{quoted(rule_id)} belongs to {layer.label}, and a scope cannot drop a rule "
                    "that it inherits. Remove it there, or add a later rule here to override it."
                )
        hint = did_you_mean(rule_id[:100], present)
        return f"No rule of {self.layers[key].label} has the id {quoted(rule_id)}.{hint}"


def _cleared(layer: Layer) -> Layer:
    """Empties its files but keeps them linked, or an inner scope's link would bring them back."""
    emptied = tuple(replace(policy, rules=()) for policy in layer.policies)
    return replace(layer, policies=emptied, in_place=())


def _without(policies: tuple[Policy, ...], ids: set[str]) -> tuple[Policy, ...]:
    return tuple(
        policy if len(kept) == len(policy.rules) else replace(policy, rules=kept)
        for policy in policies
        for kept in [tuple(rule for rule in policy.rules if rule.id not in ids)]
    )
