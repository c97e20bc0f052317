"""Plants credentials and forged lines in a workspace, and looks for them in all that comes out."""

import html
import json
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import threatmodel as tm
from tests.core.invented_credentials import Inventor
from threatmodel.cli.main import COMMANDS
from threatmodel.render.result import Shown

CHANCE = Inventor(12)
IN_NAME, IN_ARGUMENT, IN_WORKSPACE = (CHANCE.token("acme_{a32}") for _ in range(3))
PASSWORD = "plain" + "word"
SESSION = CHANCE["a22"]
FORGED = "".join(f"{end}FORGED" for end in "\n\r\v\f\x85\u2028\u2029\u202e\u2067\u200f\u061c")
REORDERS_OR_ENDS = re.compile("[\r\v\f\x85\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")

DEPARTMENT = f"""
sources:
  mail: {{written_by: stranger, description: "Read with {IN_WORKSPACE}"}}
sinks:
  jobs: {{outcome: "A job runs as {IN_WORKSPACE}", severity: critical, tier: never}}
tools:
  read_mail: {{reads: [mail]}}
  bash: {{shell: true, writes: [{{sink: jobs}}]}}
agents:
  helper: {{tools: [read_mail, bash]}}
rules:
  - id: known-key
    match: {{tool: bash, args: {{command: "*{IN_WORKSPACE}*"}}}}
    effect: ask
    reason: "It uses {IN_WORKSPACE}"
  - {{id: any-curl, match: {{tool: bash, args: {{command: "curl*"}}}}, effect: ask}}
  - {{id: strange, match: {{tool: "*x*"}}, effect: deny}}
"""
EXPECTATIONS = f"""
decisions:
  - {{name: "Uses {IN_WORKSPACE}", tool: bash, args: {{password: {PASSWORD}}}, expect: deny}}
"""
NATIVE = {
    "settings.json": json.dumps({"permissions": {"deny": [f"Bash(x {IN_WORKSPACE} {FORGED})"]}}),
    "opencode.json": json.dumps({"permission": {"bash": {f"x {IN_WORKSPACE} {FORGED}": "deny"}}}),
    "a.rules": f'prefix_rule(pattern=["x", "{IN_WORKSPACE}"], decision="forbidden")',
}
CHANGE = {"remove_rules": ["strange", "known-key"]}

ROW_FORMATS = {"replay": ["jsonl", "csv"], "test": ["junit"]}
ROW_FORMATS |= {"check": ["sarif", "markdown"], "lint": ["sarif", "markdown"]}
OPTIONS = {
    "diff": ["--candidate", "looser.md", "--add"],
    "explain": ["--session", SESSION, "--call", "3"],
    "budget": ["--max-calls", "1"],
    "egress": ["--allow", "corp.example"],
    "draft": ["traces", "--department", "new"],
    "report": ["-o", "out.html", "--force"],
    "paths": ["--all"],
    "apply": ["looser.md", "--add", "--dry-run"],
    "accept": ["--sink", "jobs", "--owner", "IT lead", "--reason", f"{IN_NAME} {FORGED}"],
}
# These read no traces and show no rules, or start a program.
NOT_WALKED = {"init", "lab", "app", "canary", "runtimes", "convert", "schema"}
NAMES = [command.__name__ for commands in COMMANDS.values() for command in commands]
WALKED = [name for name in NAMES if name not in NOT_WALKED]


@pytest.fixture
def workspace(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("organization.yaml", "version: 1\norganization: Co\ncontrol: {sees_arguments: true}\n")
    write("departments/it.yaml", DEPARTMENT)
    write("tests/expected.yaml", EXPECTATIONS)
    write("looser.md", "```policy\n- {id: all, match: {tool: '*'}, effect: ask}\n```\n")
    for name, text in NATIVE.items():
        write(name, text)
    arguments = {
        "command": f"curl -u me:{PASSWORD} https://a.example/?k={IN_ARGUMENT} #{FORGED}",
        "password": PASSWORD,
        f"key{FORGED}": [IN_ARGUMENT],
    }
    calls = [
        {"session": session, "agent": agent, "tool": tool, "args": arguments}
        | {"time": "2026-12-01T10:00:00Z", "recorded_effect": "allow", "recorded_rule": FORGED}
        | {"result": arguments["command"]}
        for session, agent in [(SESSION, "helper"), (f"s{FORGED}", f"{IN_NAME} {FORGED}")]
        for tool in ["read_mail", "bash", f"x{FORGED}", f"x {IN_NAME}", "::error::x"]
    ]
    bad = [{"session": "s", "tool": "t", "label": f"{IN_NAME} {FORGED}", FORGED: 1}]
    write(f"traces/t{FORGED[:40]}.jsonl", "\n".join(map(json.dumps, calls + bad)).encode())
    return tm.load(".")


def page_text(page):
    """A page and the pages framed in it, without the drawing library's code."""
    return re.sub(r"(?s)<script>.*?</script>", "", html.unescape(page))


def kinds_below(kind):
    return {each for child in kind.__subclasses__() for each in (child, *kinds_below(child))}


def assert_safe(text, where):
    for planted in (IN_NAME, IN_ARGUMENT, IN_WORKSPACE):
        assert planted[5:15] not in text, where
    assert PASSWORD not in text, where
    assert not REORDERS_OR_ENDS.search(text), where
    assert not re.search(r"^ *FORGED", text, re.MULTILINE), where


@pytest.mark.parametrize("command", WALKED)
def test_no_command_shows_them_in_any_format(workspace, cli, command):
    for form in ("text", "json", *ROW_FORMATS.get(command, ())):
        run = cli(command, *OPTIONS.get(command, ()), "--format", form)
        assert run.code in (0, 1), run.err
        assert_safe(run.out + run.err, form)
        assert not re.search("^ *::", run.out + run.err, re.MULTILINE), form


@pytest.mark.parametrize("command", ["replay", "explain", "lint", "test"])
@pytest.mark.parametrize("policy", NATIVE)
def test_no_command_shows_them_under_a_harnesss_own_rules(workspace, cli, command, policy):
    given = ["tests" if command == "test" else "traces", *OPTIONS.get(command, ())]
    for form in ("text", "json", *ROW_FORMATS.get(command, ())):
        run = cli(command, *given, "--policy", policy, "--format", form)
        assert run.code in (0, 1), run.err
        assert_safe(run.out + run.err, form)


def test_no_error_shows_them(workspace):
    with pytest.raises(tm.InputError) as raised:
        workspace.replay().timeline(f"no {IN_NAME} {FORGED}")
    assert_safe(f"{raised.value} {raised.value!r} {raised.value.args}", "error")


def test_no_saved_page_or_export_shows_them(workspace):
    check, paths = workspace.check(), workspace.paths()
    endings = ["html", "md", "sarif", "otm.json", "json", "xlsx"]
    for result, name in [*((check, e) for e in endings), (paths, "p.html"), (paths, "svg")]:
        file = Path(f"saved.{name}")
        result.save(file)
        if name == "xlsx":
            with zipfile.ZipFile(file) as book:
                text = "".join(book.read(part).decode() for part in book.namelist())
        else:
            text = file.read_bytes().decode()
        assert_safe(page_text(text), name)


def results_of(workspace):
    replay, traces = workspace.replay(), workspace.traces()
    asked = ["inventory", "paths", "check", "fixes", "mechanisms", "lint", "test", "suggest"]
    return [
        *(getattr(workspace, question)() for question in [*asked, "export", "ladder", "flows"]),
        *(workspace, traces, replay, traces.budget(1), replay.against_recorded()),
        *(replay.timeline(SESSION), replay.timeline(f"s{FORGED}"), replay.explain(SESSION, 3)),
        *(workspace.diff(CHANGE), workspace.compare([CHANGE]), tm.excerpt(replay)),
        *(workspace.egress(allow=["corp.example"]), workspace.draft("new", "traces")),
        workspace.export("opencode"),
        *map(tm.read_policy, ["looser.md", *NATIVE]),
        suggested_settings(),
    ]


def suggested_settings():
    files = {
        "organization.yaml": "version: 1\npolicies: [settings.json]\n",
        "departments/it.yaml": DEPARTMENT.partition("rules:")[0],
        "policies/settings.json": NATIVE["settings.json"],
    }
    for name, text in files.items():
        Path("own", name).parent.mkdir(parents=True, exist_ok=True)
        Path("own", name).write_text(text, "utf-8")
    return tm.load("own").suggest("traces")


def test_no_python_result_shows_them(workspace):
    results, frames = results_of(workspace), 0
    for result in results:
        name = type(result).__name__
        assert_safe(repr(result) + page_text(result._repr_html_()), name)
        for method in ("to_json", "summary"):
            if hasattr(result, method):
                assert_safe(json.dumps(getattr(result, method)()), f"{name}.{method}")
        for member in (each for each in dir(result) if not each.startswith("_")):
            if isinstance(frame := getattr(result, member), pd.DataFrame):
                frames += 1
                assert_safe(frame.to_string(), f"{name}.{member}")
    assert frames >= 20
    kinds = {
        kind.__name__
        for kind in kinds_below(Shown)
        if not kind.__subclasses__() and kind.__module__.startswith("threatmodel.")
    }
    unwalked = kinds - {type(result).__name__ for result in results}
    assert unwalked <= {"Canary", "Runtimes"}


def texts_of(widget):
    state = widget.get_state()
    yield from (str(state.get(name, "")) for name in ("value", "description", "tooltip"))
    yield from state.get("_options_labels", ())
    for child in getattr(widget, "children", ()):
        yield from texts_of(child)


@pytest.mark.parametrize("name", ["explorer", "simulator", "form", "uploader"])
def test_no_widget_shows_them(workspace, name):
    for text in texts_of(getattr(workspace, name)()):
        assert_safe(page_text(text), name)


def test_a_session_s_id_stays_readable(workspace, cli):
    for arguments in (["replay", "--format", "csv"], ["budget", "--max-calls", "1"]):
        assert SESSION in cli(*arguments).out
    timeline = workspace.replay().timeline(SESSION)
    assert SESSION in repr(timeline)
    assert set(timeline.table["session"]) == {timeline.to_json()[0]["session"]} == {SESSION}


def test_rules_that_are_written_back_keep_their_real_values(workspace):
    files = workspace.export().save("exported")
    assert any(IN_WORKSPACE in file.read_text() for file in files)
