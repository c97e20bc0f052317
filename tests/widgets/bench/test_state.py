"""Random sittings, in which nothing that was typed may be lost."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

import threatmodel as tm
from threatmodel.widgets.bench.merging import merge
from threatmodel.widgets.parts import Panel
from threatmodel.widgets.rule_editor import RuleEditor

RULE = "id: r{0}\nmatch: {{tool: t{0}}}\neffect: ask\n"
ACTIONS = ("edit", "mistype", "add", "move", "undo and redo", "reload", "theirs", "they remove")


class Sitting:
    def __init__(self, root):
        self.root, self.on_disk = root, [RULE.format(n) for n in range(4)]
        (root / "policies").mkdir()
        (root / "organization.yaml").write_text("policies: [rules.yaml]")
        self.write()
        self.reload()

    def write(self):
        items = ("- " + text.rstrip().replace("\n", "\n  ") + "\n" for text in self.on_disk)
        (self.root / "policies/rules.yaml").write_text("".join(items))

    def reload(self):
        self.bench = tm.load(self.root)._bench(None)
        self.editor = RuleEditor(self.bench, Panel())
        self.bench.subscribe(self.editor.show)
        self.editor.show()

    def shown(self):
        return [row.shown for row in self.bench.trial.rows("organization:")]

    def do(self, action, at, word):
        """Says whether `word` was written."""
        editor = self.editor
        editor.list.value = at % len(editor.list.options)
        if action in ("edit", "mistype"):
            editor.rewrite(
                editor.text.shown["text"] + (f"# {word}\n" if action == "edit" else f"[{word}\n")
            )
        elif action == "add":
            self.bench.add(("organization", ""), [RULE.format(word)], "add")
        elif action == "move":
            editor.move(1 if at % 2 else -1)
        elif action == "undo and redo":
            before, steps = self.shown(), min(at, self.bench.history.at)
            for step in [self.bench.undo] * steps + [self.bench.redo] * steps:
                step()
            assert sorted(self.shown()) == sorted(before)
        elif action == "reload":
            self.reload()
        else:
            if action == "theirs":
                self.on_disk[at % len(self.on_disk)] += f"# {word}\n"
            elif len(self.on_disk) > 1:
                del self.on_disk[at % len(self.on_disk)]
            self.write()
            assert self.bench.follow_files() or action == "they remove"
        return action in ("edit", "mistype", "add")


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 5)), min_size=4, max_size=12))
def test_nothing_typed_is_lost_and_no_change_on_disk_is_dropped_in_silence(actions):
    with TemporaryDirectory() as folder:
        sitting, typed = Sitting(Path(folder)), []
        for number, (action, at) in zip(count(), actions):
            typed += [word] * sitting.do(action, at, word) if (word := f"w{number}w") else []
            trial = sitting.bench.trial
            assert [word for word in typed if word not in "".join(sitting.shown())] == []
            theirs = [text for clash in trial.clashes.values() for text in clash.theirs]
            seen = "".join([*trial.texts("organization:"), *theirs]).splitlines()
            assert set("".join(sitting.on_disk).splitlines()) <= set(seen)


TEXTS = st.lists(st.sampled_from("abcdefg"), max_size=6, unique=True).map(tuple)


@given(TEXTS, TEXTS, TEXTS)
def test_a_merge_keeps_what_each_side_added_and_invents_nothing(was, mine, theirs):
    merged = merge(was, mine, theirs)
    assert set(mine) - set(was) <= set(merged.mine) <= {*mine, *theirs}
    assert set(theirs) - set(was) <= set(merged.theirs) <= {*mine, *theirs}
