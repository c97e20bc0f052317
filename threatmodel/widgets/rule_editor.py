"""One scope's rules as a list with the text of the chosen one, or a harness's file as text."""

from contextlib import suppress
from dataclasses import replace

import ipywidgets as ui

from threatmodel.core.errors import InputError
from threatmodel.core.masking import Veil
from threatmodel.core.terms import EFFECTS, Effect
from threatmodel.paths.picture.lettering import plain
from threatmodel.policy.languages.engine.editing import parse_rule, rule_label, with_effect
from threatmodel.widgets.bench import rule_edits
from threatmodel.widgets.bench.draft import FILE, Place, Row, Typed, scope_of, words_for
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.bench.trial import position
from threatmodel.widgets.parts import Controls, Panel, button, column, row, shown_if, styled
from threatmodel.widgets.text_box import TextBox


class RuleEditor:
    place: Place

    def __init__(self, bench: Bench, status: Panel) -> None:
        self._bench, self._status, self._veil = bench, status, Veil()
        self._rows: list[Row] = []
        self._editions: list[Typed] = []
        """What the box held at each edition."""
        self._controls = controls = Controls()
        self.place = bench.draft.typed[-1].place if bench.draft.typed else ""
        self.list = controls.watch(ui.Select(rows=5), lambda _: self._show_chosen())
        self.text, self._heading = TextBox(self.receive), ui.Label()
        self.effect = controls.watch(ui.ToggleButtons(options=EFFECTS), self.set_effect)
        self._needing_a_rule = [
            button("↑", lambda: self.move(-1), "Earlier: later rules override it"),
            button("↓", lambda: self.move(1), "Later: it overrides earlier rules"),
            button("Remove", self.remove),
        ]
        self._discard = button("Drop", self.discard, "Drop what was typed. Undo brings it back")
        self._try = button("Try it", self.try_typed, "Also Ctrl+Enter, or leaving the box")
        self._listing = column(
            ui.Label("Rules: the last match decides"),
            styled(self.list, "tm-fill"),
            row(button("Add", self.add), *self._needing_a_rule),
        )
        self._writing = column(
            self._heading,
            styled(self.text, "tm-fill", "tm-code"),
            row(self.effect, self._try, self._discard),
        )
        self.boxes = (self._listing, self._writing)

    def show(self, place: Place | None = None, chosen: int | None = None) -> None:
        """Stays on the chosen rule wherever that is now, unless another is named."""
        places = self._bench.trial.places
        before, self.place = (
            self.place,
            place or (self.place if self.place in places else places[0]),
        )
        old = self._chosen() if self.place == before else None
        first = self.place != before or not self._editions
        rows = self._bench.trial.rows(self.place)
        if chosen is None and old:
            chosen = position(rows, old) if old.of else None
            chosen = old.at if chosen is None and len(rows) == len(self._rows) else chosen
        if chosen is None and (first or self._is_file):
            chosen = next((at for at, each in enumerate(rows) if each.typed), 0)
        self._list(rows, chosen)
        shown_if(len(rows) > 1 or not self._is_file, self._listing)
        shown_if(not self._is_file, self.effect, self._listing.children[2])
        self._writing.layout.flex = "2 1 0" if self._is_file else None
        self._show_chosen()

    def receive(self, edition: int, text: str, apply: bool) -> None:
        typed = self._editions[edition]._replace(text=self._veil.lift(text))
        self._editions[edition] = typed
        if edition == self.text.shown["edition"]:
            # The box is drawn again from this, as when its tab is opened again.
            self.text.shown = {**self.text.shown, "text": self._veil.cover(typed.text)}
        with self._status.reporting():
            try:
                (self._bench.apply_typed if apply else self._bench.type)(typed)
            finally:
                if self.place in self._bench.trial.places:
                    self._list(self._bench.trial.rows(self.place), self.list.value)
                    self._show_chosen()

    def rewrite(self, text: str) -> None:
        """Type this in place of the box's text, and apply it."""
        self.receive(len(self._editions) - 1, text, apply=True)

    def try_typed(self) -> None:
        if self.list.value is not None and (typed := self._rows[self.list.value].typed):
            with self._status.reporting():
                self._bench.apply_typed(typed)

    def set_effect(self, effect: Effect) -> None:
        if chosen := self._chosen():
            with self._status.reporting():
                self._bench.apply_typed(chosen._replace(text=with_effect(chosen.text, effect)))
            self._show_controls()

    def discard(self) -> None:
        if (chosen := self._chosen()) and (dropped := self._rows[chosen.at].typed):
            draft = self._bench.draft
            kept = tuple(each for each in draft.typed if each != dropped)
            with self._status.reporting():
                label = f"drop the typing in {rule_edits.title(chosen)}"
                self._bench.edit(label, replace(draft, typed=kept))

    def add(self) -> None:
        with self._status.reporting():
            key, at = scope_of(self.place), len(self._bench.trial.texts(self.place))
            self._bench.add(key, [rule_edits.placeholder(self._bench.trial, key)], "add a rule")
            self.show(chosen=at)

    def remove(self) -> None:
        """No rule is chosen afterwards, so a double click removes only one."""
        if chosen := self._chosen():
            rows = [each for at, each in enumerate(self._rows) if at != chosen.at]
            with self._controls.filling():
                self.list.value = None
            self._edit(f"remove {rule_edits.title(chosen)}", rows, None)

    def move(self, step: int) -> None:
        if (chosen := self._chosen()) and 0 <= chosen.at + step < len(rows := list(self._rows)):
            rows.insert(chosen.at + step, rows.pop(chosen.at))
            way = "down" if step > 0 else "up"
            self._edit(f"move {rule_edits.title(chosen)} {way}", rows, chosen.at + step)

    @property
    def _is_file(self) -> bool:
        return self.place.startswith(FILE)

    def _edit(self, label: str, rows: "list[Row]", chosen: int | None) -> None:
        with self._status.reporting():
            self._bench.edit(label, self._bench.trial.with_rows(self.place, rows))
        self.show(chosen=chosen)

    def _chosen(self) -> Typed | None:
        if (at := self.list.value) is None:
            return None
        each = self._rows[at]
        return Typed(self.place, at, each.typed.of if each.typed else each.shown, each.shown)

    def _list(self, rows: "list[Row]", chosen: int | None) -> None:
        self._rows = rows
        options = tuple((self._label(at, each), at) for at, each in enumerate(rows))
        with self._controls.filling():
            if options != self.list.options:
                self.list.options = options
            self.list.value = chosen if chosen is not None and chosen < len(rows) else None

    def _label(self, at: int, each: Row) -> str:
        if each.text is None:
            return plain(f"✎ not applied: {each.shown}", 60)
        name = words_for(self.place) if self._is_file else rule_label(parse_rule(each.text))
        return plain(f"{at + 1}. {'✎ ' * bool(each.typed)}{name}", 60)

    def _show_chosen(self) -> None:
        chosen = self._chosen() or Typed(self.place, -1, "", "")
        # A new edition replaces the box's text, so there is none while that is already right.
        if self._editions[-1:] != [chosen]:
            self._editions.append(chosen)
            self.text.shown = {
                "edition": len(self._editions) - 1,
                "text": self._veil.cover(chosen.text),
                "label": "The file" if self._is_file else "The chosen rule",
                "disabled": chosen.at < 0,
                "numbered": self._is_file,
            }
        self._show_controls()

    def _show_controls(self) -> None:
        each = None if self.list.value is None else self._rows[self.list.value]
        name = plain(words_for(self.place), 60) if self._is_file else "The chosen rule"
        self._heading.value = "✎ Typed, and not tried yet" if each and each.typed else name
        effect = None
        with suppress(InputError):
            effect = (
                parse_rule(each.text).get("effect")
                if each and each.text and not self._is_file
                else None
            )
        with self._controls.filling():
            self.effect.value = effect if effect in EFFECTS else None
        for control in (self.effect, self._try, *self._needing_a_rule):
            control.disabled = each is None
        shown_if(bool(each and each.typed), self._discard)
