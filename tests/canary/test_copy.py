import json

import pytest

from threatmodel.canary.harness import clean_environment
from threatmodel.canary.opencode.copy import OpencodeCopier
from threatmodel.core.errors import InputError


@pytest.fixture
def copied(tmp_path):
    def copy(folder, include=(), given=None):
        guard = OpencodeCopier(folder, tmp_path / "template", given or {}).copy(include)
        guard.lay_out(tmp_path / "run", broken=False)
        return guard, tmp_path / "run" / guard.project

    return copy


def settings_in(folder, name="opencode.json"):
    return json.loads((folder / name).read_text("utf-8"))


def test_only_the_guard_is_copied_and_its_rules_keep_their_order(project, copied, tmp_path):
    rules = {"edit": {"z/*": "deny", "*": "allow"}}
    own = {"provider": {"own": {"key": "private"}}, "mcp": {"crm": {"token": "private"}}}
    agent = {"agent": {"build": {"model": "private", "permission": {"bash": "ask"}}}}
    folder = project(
        {"permission": rules, **own, **agent, "plugin": [["./g.js", {"key": "{file:private}"}]]},
        files={
            "g.js": "",
            "src/main.py": "private",
            ".opencode/.env": "private",
            ".opencode/opencode.jsonc": json.dumps(own),
        },
    )

    guard, copy = copied(folder)

    assert list(settings_in(copy)["permission"]["edit"]) == ["z/*", "*"]
    assert settings_in(copy)["agent"] == {"build": {"permission": {"bash": "ask"}}}
    every = [*(tmp_path / "template").rglob("*"), *copy.rglob("*")]
    assert not [file for file in every if file.is_file() and b"private" in file.read_bytes()]
    assert set(guard.mcp_servers) == {"crm"}


def test_no_link_leads_out_of_the_copy(project, copied, write, tmp_path):
    folder = project()
    write("team/plugins/guard.js", 'import "../rules.js"')
    write("team/rules.js", "// rules")
    (folder / ".opencode").symlink_to(tmp_path / "team")
    (tmp_path / "team/loop").symlink_to(tmp_path / "team")
    (tmp_path / "team/everything").symlink_to(tmp_path)

    guard, copy = copied(folder)
    guard.lay_out(tmp_path / "broken", broken=True)

    assert (copy / ".opencode/loop/rules.js").read_text("utf-8") == "// rules"
    links = [each for each in (tmp_path / "run").rglob("*") if each.is_symlink()]
    assert links
    assert all(link.resolve().is_relative_to(tmp_path / "run") for link in links)
    assert "broken" in (tmp_path / "broken/project/.opencode/plugins/guard.js").read_text("utf-8")
    assert (tmp_path / "team/plugins/guard.js").read_text("utf-8") == 'import "../rules.js"'


def test_a_project_deep_in_a_repository_keeps_its_place_and_the_rules_above_it(project, copied):
    top = project({"permission": {"bash": "ask"}}, files={"apps/shop/opencode.json": "{}"})

    guard, copy = copied(top / "apps/shop")

    assert guard.project.as_posix() == "project/apps/shop"
    assert settings_in(copy.parents[1]) == {"permission": {"bash": "ask"}}
    assert guard.digests["../../opencode.json"]
    assert guard.digests["../opencode.json"] is None


def test_a_plugin_that_names_its_project_names_the_copy(project, copied, tmp_path):
    _, copy = copied(project(plugin=f'const own = "{(tmp_path / "project").as_posix()}/src"'))

    plugin = (copy / ".opencode/plugins/guard.js").read_text("utf-8")
    assert plugin == f'const own = "{copy.as_posix()}/src"'


def test_a_plugin_from_npm_comes_from_the_cache_or_is_known_to_be_absent(
    project, copied, write, tmp_path, monkeypatch
):
    installed = "opencode/packages/@team/guard@latest/node_modules/@team/guard/index.js"
    write(f"cache/{installed}", "// guard")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    guard, _ = copied(project({"plugin": ["@team/guard", "other@1.0.0"]}))

    assert (tmp_path / "run/home/.cache" / installed).read_text("utf-8") == "// guard"
    assert guard.absent_packages == ["other@1.0.0"]


def test_a_rule_that_depends_on_a_variable_needs_it_given(project, copied, monkeypatch):
    monkeypatch.setenv("FREE", "src")
    folder = project({"permission": {"edit": {"*": "deny", "{env:FREE}/*": "allow"}}})

    with pytest.raises(InputError, match="--env FREE=VALUE"):
        copied(folder)


def test_the_environment_has_nothing_of_the_users_but_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "private")
    monkeypatch.setenv("OPENCODE_PERMISSION", "private")

    environment = clean_environment(tmp_path)

    assert "private" not in environment.values()
    assert environment["HOME"].startswith(str(tmp_path))
