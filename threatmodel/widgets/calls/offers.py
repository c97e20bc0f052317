"""A change that is offered to the author, with what it would do. Nothing is changed yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import count

from threatmodel.core.masking import printable
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Restated, Wish
from threatmodel.rules.diff.paths import PathChange, compare_paths
from threatmodel.widgets.bench import rule_edits
from threatmodel.widgets.bench.draft import FILE, Draft, Place, words_for
from threatmodel.widgets.bench.merging import Texts, lines_in
from threatmodel.widgets.bench.results import Results
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.bench.trial import Trial
from threatmodel.widgets.calls.removing import texts_without
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey


@dataclass(frozen=True, eq=False)
class Offer:
    """Each method that changes something gives a new offer, with both changes."""

    bench: Bench
    trial: Trial
    title: str = ""
    note: str = ""

    @classmethod
    def nothing(cls, bench: Bench) -> "Offer":
        return cls(bench, bench.trial)

    @cached_property
    def workspace(self) -> Workspace:
        is_same = self.trial is self.bench.trial
        return self.bench.workspace if is_same else self.trial.workspace("the offered change")

    @cached_property
    def results(self) -> Results:
        return Results(self.workspace, self.bench.results.traces)

    @cached_property
    def paths(self) -> tuple[PathChange, ...] | None:
        """None if the paths are unknown."""
        before, after = self.bench.paths, self.results.paths
        return None if before is None or after is None else compare_paths(before, after)

    @cached_property
    def lines(self) -> str:
        """What it adds to the rules and takes from them, masked."""
        lines = []
        for place in dict.fromkeys((*self.trial.draft.edited, *self.bench.draft.edited)):
            if place in self.trial.places and (
                changed := list(_changed(self.bench.trial.texts(place), self.trial.texts(place)))
            ):
                lines += [f"In {words_for(place)}:", *changed]
        return "\n".join(lines)

    def take(self) -> None:
        """One step of Undo. What was typed since the offer was made stays."""
        label = self.title[:1].lower() + self.title[1:].rstrip(".")
        self.bench.edit(
            label, replace(self.trial.draft, typed=self.bench.draft.typed), note=self.note
        )

    def named(self, title: str, note: str = "") -> "Offer":
        return Offer(self.bench, self.trial, title, f"{self.note} {note}".strip())

    def with_draft(self, draft: Draft, note: str = "") -> "Offer":
        return Offer(self.bench, Trial(self.trial.disk, draft), note=f"{self.note} {note}".strip())

    def granting(
        self,
        key: ScopeKey,
        wishes: Sequence[Wish | Restated],
        language: str,
        file: Place | None = None,
    ) -> "Offer":
        added = rule_edits.added(self.trial, self.workspace, key, wishes, language, file)
        return self.with_draft(*added)

    def without(self, key: ScopeKey, name: str) -> "Offer | None":
        """With a harness's rule of this name cut from its file. None if no file has it."""
        for _, policy in self.workspace.scope_at(key).documents:
            place, rules = FILE + policy.name, [r for r in policy.rules if r.name == name]
            if not rules or place not in self.trial.places:
                continue
            kept = [_meaning(each) for each in policy.rules if each.name != name]
            for text in texts_without("".join(self.trial.texts(place)), rules[0]):
                offer = self.with_draft(self.trial.with_texts(place, lines_in(text)))
                documents = offer.workspace.scope_at(key).documents
                read = next(each for _, each in documents if each.name == policy.name)
                if not read.problems and list(map(_meaning, read.rules)) == kept:
                    return offer
        return None

    def free_id(self, stem: str) -> str:
        taken = {rule.id for policy in self.workspace.policies for rule in policy.rules}
        return next(name for n in count(1) if (name := stem + f"-{n}" * (n > 1)) not in taken)


def tools_like(tool: str) -> str | tuple[str, ...]:
    """In a harness's own rules, one rule governs all the tools that change a file."""
    return ("edit", "write") if tool in ("edit", "write", "apply_patch") else tool


def _changed(old: Texts, new: Texts) -> Iterator[str]:
    # A comma that JSON needs after the neighbour is no change.
    was, now = ([each.rstrip(",\n") for each in side] for side in (old, new))
    for kind, start, stop, first, last in SequenceMatcher(None, was, now, False).get_opcodes():
        for sign, texts in (("-", old[start:stop]), ("+", new[first:last])) * (kind != "equal"):
            yield from (f"{sign} {line}" for line in printable("".join(texts), "\n").splitlines())


def _meaning(rule: Rule) -> tuple[str, str]:
    return rule.name, rule.effect
