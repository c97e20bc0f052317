"""The strip under the editor: lint as the author types, and a link to the chosen rule's calls."""

from collections.abc import Callable

from threatmodel.core.words import counted
from threatmodel.policy.rules import Rule
from threatmodel.render.blocks import TONES
from threatmodel.widgets.bench.draft import FILE, scope_of
from threatmodel.widgets.bench.on_disk import engine_rules
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.calls.compared import Compared
from threatmodel.widgets.calls.links import LinkPanel
from threatmodel.widgets.calls.listing import Filter
from threatmodel.widgets.parts import Panel
from threatmodel.widgets.rule_editor import RuleEditor
from threatmodel.widgets.rule_menus.linting import Linted, Linting


class RuleNotes:
    def __init__(
        self,
        bench: Bench,
        editor: RuleEditor,
        status: Panel,
        show_calls: Callable[[Filter], object],
    ) -> None:
        self._bench, self._editor, self._show_calls = bench, editor, show_calls
        self._linting, self.linted, self._unfolded = Linting(bench), Linted(), False
        self.panel = LinkPanel(status)
        bench.on_typing(self.check)
        editor.text.observe(lambda _: self.draw(), "shown")

    def check(self) -> None:
        self.linted = self._linting.now()
        self.draw()

    def draw(self) -> None:
        rules, replay, linted = self._chosen_rules(), self._bench.replay, self.linted
        decided = ""
        if rules and replay:
            calls = counted(sum(n for each, n in replay.totals if each.rule in rules), "call")
            decided = f"This {'file' if self._is_file else 'rule'} decides {calls}"
        names = {(rule.id, None if rule.id else rule.location) for rule in rules}
        own = [f for f in linted.old if (f.rule, None if f.rule else f.location) in names]
        own = [] if self._is_file else own
        others = len(linted.old) - len(own)
        notes = self.panel.figure(
            "rule_menus/notes.html",
            linted=linted,
            findings=[*linted.new, *(linted.old if self._unfolded else own)],
            others=others and f"Show {counted(others, 'earlier finding')}",
            unfolded=self._unfolded,
            switch=self._switch,
            decided=decided,
            show_calls=self.show_calls,
            tones=TONES,
        )
        self.panel.show([notes])

    def show_calls(self) -> None:
        before, after = self._bench.baseline.replay, self._bench.replay
        if before and after:
            names = Compared(before, after).causes_among(self._chosen_rules())
            self._show_calls(Filter("all", rules=names))

    @property
    def _is_file(self) -> bool:
        return self._editor.place.startswith(FILE)

    def _switch(self) -> None:
        self._unfolded = not self._unfolded
        self.draw()

    def _chosen_rules(self) -> set[Rule]:
        workspace, place, at = self._bench.workspace, self._editor.place, self._editor.list.value
        if self._is_file:
            own = (policy for policy in workspace.policies if FILE + policy.name == place)
            return {rule for policy in own for rule in policy.rules}
        return set() if at is None else set(engine_rules(workspace, scope_of(place))[at : at + 1])
