"""A rule built from menus, shown as it will be written and with what it would do."""

from collections.abc import Callable

import ipywidgets as ui

from threatmodel.core.errors import InputError
from threatmodel.core.masking import printable
from threatmodel.core.terms import EFFECTS
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.render.blocks import Callout, Text
from threatmodel.widgets.bench.draft import Place
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.calls.cards import rule_card
from threatmodel.widgets.calls.links import LinkPanel
from threatmodel.widgets.calls.offers import Offer
from threatmodel.widgets.parts import Controls, Panel, button, discard, row, shown_if, styled
from threatmodel.widgets.rule_menus import choices
from threatmodel.workspace.scopes import ScopeKey


class RuleMenus:
    """`edited` gives the editor's scope and place. It is drawn only while `in_sight`."""

    def __init__(self, bench: Bench, edited: Callable[[], tuple[ScopeKey, Place]]) -> None:
        self._bench, self._edited, self._controls = bench, edited, Controls()
        self.in_sight = False
        self.offer: Offer | None = None
        self.status = Panel()
        self.panel = LinkPanel(self.status)
        self.effect = self._watched(ui.Dropdown(description="Effect", options=EFFECTS, value="ask"))
        self.tool = self._box("choose or type a tool", description="Tool")
        self.sessions = self._watched(ui.Dropdown(options=choices.SESSIONS))
        self.reason = self._watched(
            ui.Text(placeholder="a reason (optional)", continuous_update=False)
        )
        self.conditions = styled(ui.VBox(), "tm-column")
        more = button("Add a condition", self.add_condition)
        menus = row(self.effect, self.tool, self.sessions, self.reason, more)
        self.box = styled(ui.VBox([menus, self.conditions, self.status, self.panel]), "tm-menus")
        bench.subscribe(self.draw)

    def add_condition(self) -> None:
        taken = {each.argument for each in self._conditions()}
        names = choices.arguments_of(self._bench, self.tool.value.strip())
        first = next((printable(name) for name in names if name not in taken), "")
        argument = self._box("an argument", description="Where", value=first)
        test = self._watched(ui.Dropdown(options=list(choices.TESTS)))
        line: ui.HBox = row(
            argument,
            test,
            self._box("a value"),
            button("✕", lambda: self._remove(line), "Remove this condition"),
        )
        self.conditions.children += (line,)
        self.draw()

    def take(self, offer: Offer) -> None:
        offer.take()
        with self._controls.filling():
            self.tool.value = self.reason.value = ""
        self._remove(*self.conditions.children)
        self.status.say(f"{self._bench.said} Undo takes it back.")

    def draw(self) -> None:
        if not self.in_sight:
            return
        bench, (key, place), tool = self._bench, self._edited(), self.tool.value.strip()
        has_taint = choices.language_at(bench, key, place) == ENGINE.name
        shown_if(has_taint, self.sessions)
        self.status.show(())
        self.offer = None
        self.tool.options = list(map(printable, choices.tools_of(bench)))
        known = choices.arguments_of(bench, tool)
        for argument, _, value, _ in (line.children for line in self.conditions.children):
            argument.options = list(map(printable, known))
            value.options = known.get(argument.value, [])
        if not tool:
            self.panel.show([Text("Choose a tool, to see the rule and what it would do.", "muted")])
            return
        sessions = self.sessions.value if has_taint else choices.SESSIONS[0]
        chosen = choices.Choices(
            self.effect.value, tool, self._conditions(), sessions, self.reason.value
        )
        try:
            self.offer = choices.offer_of(bench, key, place, chosen)
        except InputError as error:
            self.panel.show([Callout(str(error))])
        else:
            cards = [rule_card(self.offer, tool if chosen.effect == "allow" else "")]
            self.panel.show([self.panel.figure("calls/offers.html", cards=cards, take=self.take)])

    def _conditions(self) -> tuple[choices.Condition, ...]:
        lines = (line.children for line in self.conditions.children)
        return tuple(
            choices.Condition(name.value.strip(), test.value, value.value)
            for name, test, value, _ in lines
        )

    def _remove(self, *lines: ui.Widget) -> None:
        self.conditions.children = [each for each in self.conditions.children if each not in lines]
        discard(*lines)
        self.draw()

    def _box(self, placeholder: str, **options: str) -> ui.Combobox:
        return self._watched(
            ui.Combobox(placeholder=placeholder, continuous_update=False, **options)
        )

    def _watched(self, control: ui.Widget) -> ui.Widget:
        return self._controls.watch(control, lambda _: self.draw())
