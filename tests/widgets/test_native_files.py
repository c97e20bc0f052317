"""The simulator on a harness's own file of rules."""

import json

import pytest

import threatmodel as tm
from threatmodel.policy.wishes import Wish
from threatmodel.workspace.scopes import TOP

# The file, its text, a text that makes it deny, and the harness's own call.
FILES = {
    "opencode": (
        "opencode.json",
        '{\n  // Ours.\n  "model": "a/b",\n  "permission": {"bash": {"git push *": "ask"}}\n}\n',
        '"deny"',
        {"tool": "bash", "args": {"command": "git push origin"}},
    ),
    "claude-code": (
        ".claude/settings.json",
        '{\n  "model": "Ours.",\n  "permissions": {"ask": ["Bash(git push *)"]}\n}\n',
        '"deny"',
        {"tool": "Bash", "args": {"command": "git push origin"}},
    ),
    "codex": (
        "team.rules",
        '# Ours.\nprefix_rule(pattern=["git", "push"], decision="prompt")\n',
        '"forbidden"',
        {"tool": "exec_command", "args": {"cmd": "git push origin"}},
    ),
}


@pytest.fixture(params=FILES)
def harness(request, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, text, deny, call = FILES[request.param]
    write(name, text)
    write("calls.jsonl", json.dumps(call | {"session": "s", "harness": request.param, "cwd": "/p"}))
    return name, text.replace('"ask"', deny).replace('"prompt"', deny)


def opened(name):
    return tm.from_policies(name).simulator("calls.jsonl")


def effects(simulator):
    return [simulator.replay.summary()[effect] for effect in ("ask", "deny")]


def test_the_file_is_edited_as_text_and_saved_as_a_candidate_that_commands_take(harness, cli):
    name, denying = harness
    simulator = opened(name)
    assert "Ours." in simulator.editor.text.shown["text"] and effects(simulator) == [1, 0]
    simulator.editor.rewrite(denying)
    assert effects(simulator) == effects(opened(name)) == [0, 1]
    simulator.bar.save_as()
    (saved,) = simulator.bench.folder.iterdir()
    assert saved.read_text("utf-8") == denying
    options = ("--policy", name, "--candidate", saved, "--format", "json")
    assert cli("replay", "calls.jsonl", *options).json == simulator.replay.summary()
    simulator.bar.opener.value = ""
    assert effects(simulator) == [1, 0]
    simulator.bar.opener.value = saved.name
    assert (simulator.editor.text.shown["text"], effects(simulator)) == (denying, [0, 1])


def test_applying_writes_the_file_with_what_someone_changed_in_it_meanwhile(harness, tmp_path):
    name, denying = harness
    simulator, path = opened(name), tmp_path / name
    simulator.editor.rewrite(denying)
    path.write_text(path.read_text("utf-8").replace("Ours.", "Theirs."), "utf-8")
    simulator.bar.show_applying()
    simulator.bar.apply()
    assert path.read_text("utf-8") == denying.replace("Ours.", "Theirs.")
    assert (simulator.candidate, effects(simulator)) == ({}, [0, 1])


def test_a_wish_goes_into_the_file_and_keeps_the_rest(harness):
    simulator = opened(harness[0])
    wish = Wish("deny", "bash", (("command", "git push *"),))
    simulator.bench.add(TOP, [wish], "deny pushes")
    assert effects(simulator) == [0, 1] and "Ours." in simulator.editor.text.shown["text"]


def test_a_file_that_its_harness_cannot_read_raises_an_alarm(harness, said):
    simulator = opened(harness[0])
    simulator.editor.rewrite(harness[1].rstrip()[:-1])
    assert "no improvement" in said(simulator.alarms)


def test_a_file_and_the_engines_rules_are_saved_as_one_candidate(harness, shop, write, tmp_path):
    name, denying = harness
    write(f"shop/policies/{name.rpartition('/')[2]}", (tmp_path / name).read_bytes())
    write("shop/organization.yaml", f"policies: [rules.yaml, {name.rpartition('/')[2]}]")
    simulator = tm.load(shop).simulator("calls.jsonl")
    simulator.editor.rewrite(denying)
    simulator.scope.value = "organization:"
    simulator.editor.remove()
    simulator.bar.save_as()
    before = simulator.candidate
    simulator.bar.opener.value = ""
    simulator.bar.opener.value = "my-changes.yaml"
    assert (simulator.candidate, effects(simulator)) == (before, [0, 1])
    saved = tm.load(shop).with_candidate(shop / "candidates/my-changes.yaml")
    assert saved.replay("calls.jsonl").summary() == simulator.replay.summary()


def test_a_file_that_no_longer_tells_its_language_is_saved_so_that_it_still_counts(harness, cli):
    name = harness[0]
    simulator = opened(name)
    simulator.editor.rewrite("{}" if name.endswith(".json") else "")
    simulator.bar.save_as()
    (saved,) = simulator.bench.folder.iterdir()
    options = ("--policy", name, "--candidate", saved, "--format", "json")
    assert cli("replay", "calls.jsonl", *options).json == simulator.replay.summary()
    assert simulator.bench.workspace.policies[0].rules == ()


def test_credentials_stay_in_the_users_own_file(write, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    name, _, _, call = FILES["claude-code"]
    secret, rotated = "synthetic-Xq7vLp2mZr9", "synthetic-Kd4wNb8tYc3"
    stated = {"env": {"API_TOKEN": secret}, "permissions": {"ask": ["Bash(git push *)"]}}
    path = write(name, text := json.dumps(stated, indent=2))
    write("calls.jsonl", json.dumps(call | {"session": "s", "harness": "claude-code", "cwd": "/p"}))
    simulator = opened(name)
    simulator.editor.rewrite(simulator.editor.text.shown["text"].replace('"ask"', '"deny"'))
    simulator.bar.save_as()
    (saved,) = simulator.bench.folder.iterdir()
    assert secret not in saved.read_text("utf-8")

    options = ("--policy", name, "--candidate", saved, "--format", "json")
    assert cli("replay", "calls.jsonl", *options).json["deny"] == 1
    path.write_text("{}")
    assert "no longer has the credential" in " ".join(
        cli("replay", "calls.jsonl", *options).err.split()
    )
    path.write_text(text.replace(secret, rotated))
    tm.from_policies(name).with_candidate(saved).apply()
    assert path.read_text("utf-8").strip() == text.replace(secret, rotated).replace(
        '"ask"', '"deny"'
    )
    assert (tmp_path / ".replaced/rules/.gitignore").read_text("utf-8") == "*\n"
