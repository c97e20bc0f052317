"""A draft laid over the workspace. It is tried as the file that would be saved."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError
from threatmodel.core.files import as_if_saved
from threatmodel.core.terms import Mode
from threatmodel.policy.languages.engine.editing import parse_rule
from threatmodel.widgets.bench.candidate_text import (
    changes_text,
    documents_text,
    nested,
    rule_changes,
)
from threatmodel.widgets.bench.draft import (
    FILE,
    Draft,
    Edited,
    Place,
    Row,
    Typed,
    place_of,
    scope_of,
)
from threatmodel.widgets.bench.merging import Merged, Texts, lines_in, merge
from threatmodel.widgets.bench.on_disk import OnDisk, engine_rules, meaning
from threatmodel.workspace.candidates import (
    NewPolicy,
    candidate_of,
    parse_candidate,
    read_candidate,
)
from threatmodel.workspace.candidates_documents import native_policies
from threatmodel.workspace.credential_marks import without_credentials
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey

_ID = re.compile(r"""\bid["']?: *["']?([^\s,"'}]+)""")


@dataclass(frozen=True, eq=False)
class Trial:
    """The `with_` methods give a new draft and change nothing."""

    disk: OnDisk
    draft: Draft

    @cached_property
    def places(self) -> list[Place]:
        """What can be edited. A harness's files come first."""
        known = native_policies(self.with_settings.layers).values()
        files = (FILE + each.name for each in known if self.disk.document(each) is not None)
        return [*files, *map(place_of, self.disk.workspace.layers)]

    @property
    def waiting(self) -> list[Place]:
        """The places that have edits and are not in the workspace now. The edits are kept."""
        draft = self.draft
        touched = (*draft.settings, *draft.marks, *draft.edited, *(t.place for t in draft.typed))
        return [place for place in dict.fromkeys(touched) if place not in self.places]

    @property
    def clashes(self) -> dict[Place, Merged]:
        edited = self.draft.edited.items()
        return {place: each.clash for place, each in edited if each.clash and place in self.places}

    def written(self, place: Place) -> Texts:
        """A scope's rules or a file's lines, as they are on disk."""
        if place.startswith(FILE):
            policy = native_policies(self.with_settings.layers)[place.removeprefix(FILE)]
            return lines_in(self.disk.document(policy) or "")
        return self.disk.written(engine_rules(self.with_settings, scope_of(place)))

    def texts(self, place: Place) -> Texts:
        return edited.now if (edited := self.draft.edited.get(place)) else self.written(place)

    def rows(self, place: Place) -> list[Row]:
        texts = self.texts(place)
        rows = [Row("".join(texts))] if place.startswith(FILE) else list(map(Row, texts))
        for typed in self.draft.typed:
            if typed.place == place:
                at = position(rows, typed)
                if at is None or rows[at].typed:
                    rows.append(Row(None, typed))
                else:
                    rows[at] = Row(rows[at].text, typed)
        return rows

    def with_rows(self, place: Place, rows: Sequence[Row]) -> Draft:
        texts = tuple(row.text for row in rows if row.text is not None)
        typed = [each for each in self.draft.typed if each.place != place]
        typed += [row.typed._replace(at=at) for at, row in enumerate(rows) if row.typed]
        now = lines_in("".join(texts)) if place.startswith(FILE) else texts
        return replace(self.with_texts(place, now), typed=tuple(typed))

    def with_texts(self, place: Place, now: Texts) -> Draft:
        clash = old.clash if (old := self.draft.edited.get(place)) else None
        return self._with_edited({place: Edited(self.written(place), now, clash)})

    def with_mode(self, key: ScopeKey, mode: Mode) -> Draft:
        place = place_of(key)
        own = {k: v for k, v in self.draft.settings.get(place, {}).items() if k != "mode"}
        without = replace(self.draft, settings=_without_empty({**self.draft.settings, place: own}))
        if Trial(self.disk, without).with_settings.scope_at(key).mode == mode:
            return without
        return replace(without, settings={**without.settings, place: own | {"mode": mode}})

    def with_mark(self, key: ScopeKey, tool: str, marked: bool) -> Draft:
        place, tool = place_of(key), tool.strip().lower()
        own = {name: each for name, each in self.draft.marks.get(place, {}).items() if name != tool}
        without = replace(self.draft, marks=_without_empty({**self.draft.marks, place: own}))
        if (tool in Trial(self.disk, without)._marked(key)) == marked:
            return without
        return replace(without, marks={**without.marks, place: own | {tool: marked}})

    def with_clashes_settled(self, keep_mine: bool) -> Draft:
        settled = {}
        for place, clash in self.clashes.items():
            was, now, _ = self.draft.edited[place]
            settled[place] = Edited(
                was, now if keep_mine else merge(clash.mine, now, clash.theirs)[1]
            )
        return self._with_edited(settled)

    def carried_over(self) -> "Trial":
        """With whatever has changed on disk since the edits were made merged into them."""
        merged = {}
        for place, (was, now, clash) in self.draft.edited.items():
            if place in self.places and (written := self.written(place)) != was:
                both = merge(was, now, written)
                if clash:
                    theirs = merge(clash.mine, now, clash.theirs).theirs
                    both = Merged(both.mine, merge(was, theirs, written).theirs)
                merged[place] = Edited(
                    written, both.mine, None if both.mine == both.theirs else both
                )
        return Trial(self.disk, self._with_edited(merged)) if merged else self

    @cached_property
    def changes(self) -> dict[ScopeKey, dict[str, Any]]:
        """Each scope's keys in a candidate. Its `rules` are texts."""
        uses = Counter(rule.id for policy in self.with_settings.policies for rule in policy.rules)
        changes = {}
        for key in self.disk.workspace.layers:
            change = dict(self.draft.settings.get(place := place_of(key), {}))
            if self.draft.marks.get(place):
                change["taint_sources"] = sorted(self._marked(key))
            if edited := self.draft.edited.get(place):
                rules = engine_rules(self.with_settings, key)
                change |= rule_changes(rules, edited.was, edited.now, uses)
            changes[key] = change
        return _without_empty(changes)

    @cached_property
    def documents(self) -> dict[str, str]:
        """The text of each harness's file that was edited."""
        places = {*self.draft.edited, *self._cleared_files()}
        files = (place for place in self.places if place.startswith(FILE) and place in places)
        return {place.removeprefix(FILE): "".join(self.texts(place)) for place in files}

    @property
    def candidate(self) -> dict[str, Any]:
        changes = {key: dict(change) for key, change in self.changes.items()}
        for change in changes.values():
            if "rules" in change:
                change["rules"] = [dict(parse_rule(text)) for text in change["rules"]]
        return nested(changes) | ({"documents": self.documents} if self.documents else {})

    @cached_property
    def is_one_file(self) -> bool:
        """Whether an edited file is the whole candidate, and commands would take it as that."""
        if self.changes or len(self.documents) != 1 or not all(self.documents.values()):
            return False
        if self._saved_documents != self.documents:  # It must not be taken for the file itself.
            return False
        ((name, text),) = self.documents.items()
        base = self.disk.workspace
        path = (base.root or Path()) / "candidates" / f"any{Path(name).suffix}"
        with suppress(InputError), as_if_saved({path: text.encode(errors="replace")}):
            candidate = read_candidate(path)
            alone = meaning(base.with_candidate(candidate))
            return isinstance(candidate, NewPolicy) and alone == meaning(self.workspace(name))
        return False

    @cached_property
    def text(self) -> str:
        """The candidate's file. Empty if nothing is changed."""
        if self.is_one_file:
            return "".join(self.documents.values())
        return self._as_changes

    def workspace(self, name: str) -> Workspace:
        """Raises `InputError` if the draft cannot be applied."""
        base = self.disk.workspace
        if not self.changes and not self.documents:
            return base
        return base.with_candidate(parse_candidate(self._as_changes, name))

    @cached_property
    def _as_changes(self) -> str:
        changes = changes_text(self.changes, self.draft.comments) if self.changes else ""
        return changes + documents_text(self._saved_documents)

    @cached_property
    def _saved_documents(self) -> dict[str, str]:
        """A workspace is for sharing, so credentials stay in the files that have them."""
        files = native_policies(self.with_settings.layers)
        return {n: without_credentials(text, files[n].text) for n, text in self.documents.items()}

    @cached_property
    def with_settings(self) -> Workspace:
        """A setting can link other policies, so edits to rules are told from this."""
        base = self.disk.workspace
        own = {key: self.draft.settings.get(place_of(key), {}) for key in base.layers}
        with suppress(InputError):  # `workspace` raises it.
            return base.with_candidate(candidate_of(data)) if (data := nested(own)) else base
        return base

    def _with_edited(self, edited: dict[Place, Edited]) -> Draft:
        every = {**self.draft.edited, **edited}.items()
        return replace(self.draft, edited={p: e for p, e in every if e.was != e.now or e.clash})

    def _marked(self, key: ScopeKey) -> frozenset[str]:
        """A scope's list replaces the wider one, so it repeats what was marked there."""
        scope = self.with_settings.scope_at(key)
        edits: dict[str, bool] = {}
        for layer in scope.layers:
            if layer.taint_sources is not None:
                edits.clear()
            edits |= self.draft.marks.get(place_of(layer.key), {})
        return frozenset(tool for tool in {*scope.taint_sources, *edits} if edits.get(tool, True))

    def _cleared_files(self) -> Iterator[Place]:
        """`clear_rules` empties a harness's files too, so their text is stated again."""
        for key, change in self.changes.items():
            if "clear_rules" in change:
                yield from (
                    FILE + n for n in native_policies({key: self.with_settings.layers[key]})
                )


def position(rows: Sequence[Row], typed: Typed) -> int | None:
    """The row that typed text belongs to, though rules may have moved or changed since."""
    nearest = sorted(range(len(rows)), key=lambda at: abs(at - typed.at))
    texts = [(at, text) for at in nearest if (text := rows[at].text) is not None]
    same = (at for at, text in texts if text == typed.of or typed.place.startswith(FILE))
    named = (at for at, text in texts if id_in(text) and id_in(text) == id_in(typed.of))
    return next(same, next(named, None))


def id_in(text: str) -> str | None:
    return found[1] if (found := _ID.search(text)) else None


def _without_empty(entries: dict[Any, dict[str, Any]]) -> dict[Any, dict[str, Any]]:
    return {key: entry for key, entry in entries.items() if entry}
