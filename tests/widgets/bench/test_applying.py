import json

import pytest

import threatmodel as tm
from threatmodel import api
from threatmodel.widgets.bench import documents
from threatmodel.widgets.bench.applying import Applying
from threatmodel.widgets.bench.on_disk import meaning
from threatmodel.workspace.scopes import TOP

NEW = "id: new  # Why.\nmatch: {tool: pay}\neffect: deny\n"
ONE, TWO = ({"id": name, "match": {"tool": name}, "effect": "ask"} for name in ("one", "two"))


def applied(bench):
    """Applies the draft, and holds the files to what was on show."""
    wanted, applying = bench.workspace, Applying(bench)
    applying.write()
    after = tm.load(bench.home).model
    assert meaning(after) == meaning(wanted)
    assert [a.tools for a in after.inventory.agents.values()] == [
        a.tools for a in wanted.inventory.agents.values()
    ]
    assert (bench.trial.text, meaning(bench.workspace)) == ("", meaning(wanted))
    return "\n".join(applying.differences().values())


def test_the_examples_candidate_is_applied_and_no_prose_or_comment_goes(tmp_path):
    tm.create_workspace(tmp_path)
    bench = tm.load(tmp_path)._bench(None)
    documents.open_candidate(bench, "good.yaml")
    removed = [line[1:].strip() for line in applied(bench).splitlines() if line.startswith("-")]
    assert removed
    keys = (
        "- id:",
        "match:",
        "effect:",
        "reason:",
        "tool:",
        "command:",
        "args:",
        "taint_sources:",
        "tools:",
    )
    assert [line for line in removed if not line.startswith(keys)] == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", f"Prose.\r\n\r\n```json\r\n{json.dumps([ONE, TWO])}\r\n```\r\nMore.\r\n"),
        ("a.md", f"\ufeffProse.\n```policy\n- {json.dumps(ONE)}\n- {json.dumps(TWO)}\n```\nMore."),
        ("a.md", "Prose.\n\nMore.\n"),
        ("a.json", json.dumps([ONE, TWO])),
        ("a.yaml", json.dumps([ONE, TWO])),
        ("a.yaml", "[]"),
    ],
)
def test_rules_are_applied_to_a_policy_however_it_is_laid_out(write, name, text):
    path = write(f"policies/{name}", text.encode())
    bench = tm.load(write("organization.yaml", f"policies: [{name}]").parent)._bench(None)
    now = (NEW, *bench.trial.texts("organization:")[1:])
    bench.edit("edit", bench.trial.with_texts("organization:", now))
    applied(bench)
    after = path.read_bytes().decode()
    assert [each in after for each in ("Prose", "More", "\r", "\ufeff")] == [
        each in text for each in ("Prose", "More", "\r", "\ufeff")
    ]


@pytest.mark.parametrize("layout", ["block", "flow", "workbook"])
def test_settings_and_rules_are_applied_to_a_departments_file(shop, layout):
    path = shop / "departments/shop.yaml"
    if layout == "flow":
        text = path.read_text("utf-8").partition("  clerk:")[0]
        path.write_text(
            text + "  clerk: {tools: [read_mail, pay], rules: [{match: {}, effect: ask}]}"
        )
    if layout == "workbook":
        api.convert(path, path.with_suffix(".xlsx"))
        path.unlink()
    bench = tm.load(shop)._bench(None)
    for key in (("agent", "clerk"), ("department", "shop")):
        bench.add(key, [NEW], "add")
        bench.edit("mark", bench.trial.with_mark(key, key[0], True))
    changes = {"mode": "off", "agents": {"clerk": {"mode": "enforce", "tools": ["pay"]}}}
    bench.add_candidate(changes, "more")
    applied(bench)
    if layout != "workbook":
        assert all(each in path.read_text("utf-8") for each in ("shop's lead", "Anyone", "# Why."))


def test_nothing_is_written_if_a_file_changed_after_the_preview(shop, write):
    bench = tm.load(shop)._bench(None)
    bench.add(TOP, [NEW], "add")
    applying = Applying(bench)
    theirs = write("shop/policies/rules.yaml", "[]")
    with pytest.raises(tm.InputError, match="Look again"):
        applying.write()
    assert (theirs.read_text("utf-8"), "new" in bench.trial.text) == ("[]", True)


def test_a_policy_that_another_scope_links_too_is_not_changed_for_one(shop, write):
    write("shop/organization.yaml", "version: 1")
    for name in ("a", "b"):
        write(f"shop/departments/{name}.yaml", f"department: {name}\npolicies: [rules.yaml]")
    bench = tm.load(shop)._bench(None)
    bench.add(("department", "a"), [NEW], "add")
    with pytest.raises(tm.InputError, match="linked by another"):
        Applying(bench)


def test_a_malformed_rule_is_not_applied(shop):
    bench = tm.load(shop)._bench(None)
    bench.add(TOP, [NEW.replace("deny", "Deny")], "add")
    with pytest.raises(tm.InputError, match="new is malformed"):
        Applying(bench)
