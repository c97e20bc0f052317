"""One scope's rules: the ordered list, and the text of the chosen rule."""

from collections.abc import Callable, Sequence
from itertools import count

import ipywidgets as ui

from threatmodel.core.errors import InputError
from threatmodel.core.masking import MASKED, printable, unmasked
from threatmodel.core.terms import EFFECTS
from threatmodel.paths.picture.lettering import plain
from threatmodel.policy.languages.engine.editing import (
    RawRule,
    parse_rule,
    placeholder_rule,
    rule_label,
    rule_text,
)
from threatmodel.widgets.parts import Controls, Panel, button, column, row, styled


class RuleEditor:
    """`changed` is given the whole new list. If it raises, the list stays as it was."""

    def __init__(self, changed: Callable[[list[RawRule]], None], status: Panel) -> None:
        self._changed, self._status = changed, status
        self._rules: list[RawRule] = []
        self._controls = controls = Controls()
        self.list = controls.watch(ui.Select(rows=7), lambda _: self._show_chosen())
        self.text = controls.watch(ui.Textarea(continuous_update=False), self.rewrite)
        self.effect = controls.watch(ui.ToggleButtons(options=EFFECTS), self.set_effect)
        self._needing_a_rule = [
            button("↑", lambda: self.move(-1), "Earlier: later rules override it"),
            button("↓", lambda: self.move(1), "Later: it overrides earlier rules"),
            button("Remove", self.remove),
        ]
        # Leaving the text box applies it, so this button only has to take the focus.
        apply = button("Apply", lambda: None, "Try the rule as typed")
        self.boxes = (
            column(
                ui.Label("Rules: the last match decides"),
                styled(self.list, "tm-fill"),
                row(button("Add", self.add), *self._needing_a_rule),
            ),
            column(
                ui.Label("The chosen rule"),
                styled(self.text, "tm-fill", "tm-code"),
                row(self.effect, apply),
            ),
        )

    def show(self, rules: Sequence[RawRule], chosen: int = 0) -> None:
        self._rules = list(rules)
        with self._controls.filling():
            self.list.options = [
                (plain(f"{at + 1}. {rule_label(rule)}", 60), at) for at, rule in enumerate(rules)
            ]
            self.list.value = min(chosen, len(rules) - 1) if rules else None
        self._show_chosen()

    def rewrite(self, text: str) -> None:
        with self._status.reporting():
            whole = unmasked(text, rule_text(self._rules[self.list.value]))
            if whole is None:
                raise InputError(f"Not applied: keep each {MASKED} of this rule, or none of them.")
            self._replace_chosen(parse_rule(whole))

    def set_effect(self, effect: str) -> None:
        with self._status.reporting():
            self._replace_chosen({**self._rules[self.list.value], "effect": effect})

    def add(self) -> None:
        """A last rule that matches nothing yet, so that adding it changes no result."""
        taken = {str(rule.get("id")) for rule in self._rules}
        name = next(name for n in count(1) if (name := f"new-rule-{n}") not in taken)
        with self._status.reporting():
            self._apply([*self._rules, placeholder_rule(name)], len(self._rules))

    def remove(self) -> None:
        at = self.list.value
        with self._status.reporting():
            self._apply([*self._rules[:at], *self._rules[at + 1 :]], at)

    def move(self, step: int) -> None:
        at, rules = self.list.value, list(self._rules)
        if 0 <= at + step < len(rules):
            rules.insert(at + step, rules.pop(at))
            with self._status.reporting():
                self._apply(rules, at + step)

    def _replace_chosen(self, rule: RawRule) -> None:
        at = self.list.value
        self._apply([*self._rules[:at], rule, *self._rules[at + 1 :]], at)

    def _apply(self, rules: list[RawRule], chosen: int) -> None:
        self._changed(rules)
        self.show(rules, chosen)

    def _show_chosen(self) -> None:
        rule = None if self.list.value is None else self._rules[self.list.value]
        with self._controls.filling():
            self.text.value = "" if rule is None else printable(rule_text(rule), "\n")
            self.effect.value = rule["effect"] if rule and rule.get("effect") in EFFECTS else None
        for control in (self.text, self.effect, *self._needing_a_rule):
            control.disabled = rule is None
