"""Turns candidates into a draft that stands alone: it holds all that differs from the files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from threatmodel.core.errors import InputError
from threatmodel.core.files import read_text
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.engine.editing import parse_rule
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.widgets.bench.draft import FILE, Draft, Place, place_of
from threatmodel.widgets.bench.merging import lines_in
from threatmodel.widgets.bench.on_disk import OnDisk, engine_rules, meaning
from threatmodel.widgets.bench.trial import Trial
from threatmodel.workspace.candidates import Candidate, ChangeSet, NewPolicy
from threatmodel.workspace.candidates_documents import file_of, native_policies, whole_text
from threatmodel.workspace.departments.comments import comments_of
from threatmodel.workspace.departments.document import Comment, value_at
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import FOR_THIS_RUN, TOP

_NO_SETTINGS = ("rules", "remove_rules", "clear_rules", "departments", "agents", "documents")
_OVERRIDDEN = ("mode", "taint_sources", "permission_mode")


def starting(disk: OnDisk, given: Workspace, candidates: Sequence[Candidate]) -> Draft:
    """What `given` differs in from the files: its candidates, and settings made for this run."""
    draft = with_candidates(Trial(disk, Draft()), candidates) if candidates else Draft()
    settings, top = dict(draft.settings), given.layers[TOP]
    for name in _OVERRIDDEN:
        for key, layer in disk.workspace.layers.items():
            own = given.layers.get(key, layer)
            # A setting for every scope empties each one's own, which a candidate cannot do.
            emptied = getattr(own, name) is None and getattr(layer, name) is not None
            source = top if emptied else own
            value = getattr(source, name)
            if source.stated(name).location == FOR_THIS_RUN and value != getattr(layer, name):
                stated = {name: list(value) if isinstance(value, tuple) else value}
                settings[place_of(key)] = settings.get(place_of(key), {}) | stated
    return replace(draft, settings=settings)


def with_candidates(start: Trial, candidates: Sequence[Candidate]) -> Draft:
    """The draft that gives what these candidates give when they are applied after `start`."""
    changed = reduce(Workspace.with_candidate, candidates, start.workspace("draft"))
    disk, sets = start.disk, [each for each in candidates if isinstance(each, ChangeSet)]
    draft = _with_settings(start, changed, sets)
    unsaved = {each.document.file: each.document.text or "" for each in sets}
    mine = {id(rule): text for rule, text in _applied(start, changed)}
    for key in changed.layers:
        rules = engine_rules(changed, key)
        texts = zip(rules, disk.rule_texts(rules, unsaved), strict=True)
        now = tuple(mine.get(id(rule), text) for rule, text in texts)
        if now or engine_rules(disk.workspace, key) or place_of(key) in draft.settings:
            draft = Trial(disk, draft).with_texts(place_of(key), now)
    for name, text in _documents(disk, changed, candidates):
        if FILE + name in (trial := Trial(disk, draft)).places:
            draft = trial.with_texts(FILE + name, lines_in(text))
    in_rules = "".join(text for each in draft.edited.values() for text in each.now)
    comments = (c for each in sets for c in _comments(each) if f"#{c.text}\n" not in in_rules)
    draft = replace(draft, comments=(*draft.comments, *comments))
    if meaning(Trial(disk, draft).workspace("candidate")) != meaning(changed):
        raise InputError(
            f"The simulator cannot edit {', '.join(each.name for each in candidates)}: it adds or "
            "drops a harness's file, or has a broken document. Try it with 'threatmodel diff'."
        )
    return draft


def _with_settings(start: Trial, changed: Workspace, sets: Sequence[ChangeSet]) -> Draft:
    settings: dict[Place, dict[str, Any]] = {}
    marks = dict(start.draft.marks)
    for key in changed.layers:
        own = dict(start.draft.settings.get(place := place_of(key), {}))
        at = () if key == TOP else (f"{key[0]}s", key[1])
        for each in sets:
            for name, value in (value_at(each.document.data, at) or {}).items():
                if name in ("control", "thresholds"):
                    value = {**own.get(name, {}), **(value or {})}
                if name == "taint_sources":
                    marks.pop(place, None)
                if name not in _NO_SETTINGS:
                    own[name] = value
        settings |= {place: own} if own else {}
    return replace(start.draft, settings={**start.draft.settings, **settings}, marks=marks)


def _applied(start: Trial, changed: Workspace) -> Iterator[tuple[object, str]]:
    """The rules that are still as the author typed them, with that text."""
    for key in changed.layers:
        if edited := start.draft.edited.get(place_of(key)):
            typed = {repr(parse_rule(text)): text for text in edited.now}
            rules = engine_rules(changed, key)
            yield from ((r, typed[repr(r.raw)]) for r in rules if repr(r.raw) in typed)


def _documents(
    disk: OnDisk, changed: Workspace, candidates: Sequence[Candidate]
) -> Iterator[tuple[str, str]]:
    known = native_policies(changed.layers)
    for each in candidates:
        if isinstance(each, ChangeSet):
            files = native_policies(disk.workspace.layers)
            for name, given in each.changes.documents.items():
                yield name, whole_text(files[name], given) if name in files else given
        elif each.policy.language != ENGINE.name and (text := _text_of(each)) is not None:
            before = native_policies(disk.workspace.layers)
            alike = (n for n, p in known.items() if p.language == each.policy.language)
            new = [name for name in alike if name in before and known[name] is not before[name]]
            yield from ((name, text) for name in new if _is_from(known[name], each) or not new[1:])


def _is_from(policy: Policy, candidate: NewPolicy) -> bool:
    return [rule.location for rule in policy.rules] == [r.location for r in candidate.policy.rules]


def _text_of(candidate: NewPolicy) -> str | None:
    path = candidate.file or file_of(candidate.policy, {})
    return read_text(path).replace("\r\n", "\n") if path else None


def _comments(candidate: ChangeSet) -> Iterator[Comment]:
    document = candidate.document
    for comment in comments_of(document):
        about = comment.about
        at = about[:-1] if about and isinstance(about[-1], int) else about
        if at[-1:] != ("remove_rules",) or not isinstance(ids := value_at(document.data, at), list):
            yield comment
        elif name := next((each for each in ids if comment.text.startswith(f" {each}:")), None):
            yield Comment((*at, name), comment.text.removeprefix(f" {name}:"))
        else:
            yield comment if at == about else Comment((*at, ids[int(about[-1])]), comment.text)
