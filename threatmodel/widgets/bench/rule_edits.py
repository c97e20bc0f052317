"""The edits that an author makes to rules. Each gives a new draft."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from threatmodel.core.errors import InputError
from threatmodel.policy.languages.engine import editing
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.wishes import Restated, Wish
from threatmodel.widgets.bench.draft import FILE, Draft, Row, Typed, place_of, words_for
from threatmodel.widgets.bench.merging import Merged, lines_in, merge_text
from threatmodel.widgets.bench.trial import Trial, id_in, position
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey

_MASK = re.compile(r"\[masked[ \]]")


def title(typed: Typed) -> str:
    if typed.place.startswith(FILE):
        return words_for(typed.place)
    return f"the rule {id_in(typed.of) or typed.at + 1}"


def with_typed(trial: Trial, typed: Typed) -> Draft:
    rows, at = _rows_with(trial, typed)
    rows[at] = Row(rows[at].text, None if typed.text in (rows[at].text, typed.of) else typed)
    return trial.with_rows(typed.place, [row for row in rows if row != Row(None)])


def applied(trial: Trial, typed: Typed) -> Draft:
    """Raises `InputError` if the text is no rule."""
    rows, at = _rows_with(trial, typed)
    text, current = typed.text, rows[at].text
    if len(_MASK.findall(text)) > len(_MASK.findall(typed.of)):
        raise InputError(
            "Not applied: a masked part stands for no known text, so it would match nothing. "
            "Type the value itself, or * for any."
        )
    is_file = typed.place.startswith(FILE)
    if is_file and current is None:
        del rows[at]
        at, current = 0, rows[0].text
    # The rule may have changed since the typing began.
    mine, theirs = merge_text(typed.of, text, typed.of if current is None else current)
    held = rows[at].typed
    held = held if held and held.text != typed.text else None
    rows[at] = Row(mine if is_file else editing.tidied(mine), held)
    draft = trial.with_rows(typed.place, rows)
    if mine == theirs or not (edited := draft.edited.get(typed.place)):
        return draft
    rows[at] = Row(current)
    other = lines_in(theirs) if is_file else tuple(r.text for r in rows if r.text is not None)
    clash = edited._replace(clash=edited.clash or Merged(edited.now, other))
    return replace(draft, edited={**draft.edited, typed.place: clash})


def placeholder(trial: Trial, key: ScopeKey) -> str:
    """A rule that matches nothing yet, so that adding it changes no result."""
    taken = {id_in(row.shown) for row in trial.rows(place_of(key))}
    return editing.placeholder_rule(
        next(i for n in count(1) if (i := f"new-rule-{n}") not in taken)
    )


def added(
    trial: Trial,
    workspace: Workspace,
    key: ScopeKey,
    rules: Sequence[Wish | Restated | str],
    language_name: str | None = None,
    file: str | None = None,
) -> tuple[Draft, str]:
    """The draft with these after the scope's own, and what could not be said exactly.

    A text is one of the engine's rules. Wishes go to each language that decides the scope's calls,
    or only to the named one, and to the place `file` if that can take them.
    """
    scope, unsaid = workspace.scope_at(key), []
    texts = [editing.tidied(each) for each in rules if isinstance(each, str)]
    wishes = [each for each in rules if not isinstance(each, str)]
    if scope.engine and language_name in (None, ENGINE.name):
        texts += [editing.rule_text(rule.raw) for rule in ENGINE.add(wishes)]
    if texts:
        rows = [*trial.rows(place_of(key)), *map(Row, texts)]
        rows.sort(key=lambda row: row.text is None)
        trial = Trial(trial.disk, trial.with_rows(place_of(key), rows))
    natives = [each for each, _ in scope.native if language_name in (None, each.name)]
    for language in natives if wishes else ():
        own = [FILE + p.name for _, p in scope.documents if p.language == language.name]
        # The file that an export would write is the one that takes rules.
        suffix = language.file_name.rpartition(".")[2]
        own = [place for place in own if place in trial.places]
        if not (own := [place for place in own if f".{suffix}" in place] or own):
            raise InputError(
                f"{language.title}'s rules were not read from a file, so none is added."
            )
        place = next((each for each in own if each == file), own[-1])
        plain = [each for each in wishes if isinstance(each, Wish)]
        written = language.grant(plain, "".join(trial.texts(place)))
        unsaid += [instead for _, instead in written.unsaid]
        trial = Trial(trial.disk, trial.with_texts(place, lines_in(written.text)))
    return trial.draft, " ".join(unsaid)


def _rows_with(trial: Trial, typed: Typed) -> tuple[list[Row], int]:
    """The rows of its place, and its own among them. It gets one if its rule has gone."""
    if typed.place not in trial.places:
        raise InputError(f"Not applied: {words_for(typed.place)} is no longer in the workspace.")
    rows = trial.rows(typed.place)
    nearest = sorted(enumerate(rows), key=lambda each: abs(each[0] - typed.at))
    alone = (
        at for at, row in nearest if row.text is None and row.typed and row.typed.of == typed.of
    )
    at = position(rows, typed)
    if at is None or (typed.at < len(rows) and rows[typed.at].text is None):
        at = next(alone, at)
    return (rows, at) if at is not None else ([*rows, Row(None)], len(rows))
