"""A gate is closed only for what really happens. Each way round comes with a rule that holds."""

import json

import pytest
import yaml

import threatmodel as tm
from threatmodel.policy.proofs.harmless import is_harmless


@pytest.fixture
def shop(write, tmp_path):
    """A workspace in which the agent `a` gets a stranger's mail in its prompt."""

    def build(tools, rules, agent="", top="", sink="tier: never", confirmed=True):
        tools = yaml.safe_load(tools)
        own = yaml.safe_load(f"{{{agent}}}")
        department = {
            "sources": {"mail": {"written_by": "stranger"}},
            "sinks": {"harm": yaml.safe_load(f"{{severity: high, approver: Lead, {sink}}}")},
            "tools": tools,
            "rules": [
                {"id": f"r{n}", "effect": effect, "match": yaml.safe_load(f"{{{match}}}")}
                for n, (effect, match) in enumerate(rules)
            ],
            "agents": {"a": {"tools": list(tools), "prompt_reads": ["mail"], **own}},
        }
        write(
            "organization.yaml",
            "control: {sees_arguments: true}\n" * confirmed + "version: 1\n" + top,
        )
        write("departments/d.yaml", yaml.safe_dump(department))
        return tm.load(tmp_path)

    return build


def path_of(workspace, source="d.mail"):
    return workspace.paths().pair(source, "d.harm")


def gate(workspace, source="d.mail"):
    return path_of(workspace, source).gate


PAY = "{webfetch: {reads: [mail]}, pay: {writes: [harm]}}"
WHEN_MARKED = ("ask", "tool: pay, provenance: untrusted")
OPENCODE = "runtime: opencode, prompt_reads: []"


@pytest.mark.parametrize(
    ("tools", "agent"),
    [
        (PAY, OPENCODE),
        (PAY[:-1] + ", task: }", "prompt_reads: []"),
        (PAY[:-1] + ", Agent: }", "prompt_reads: []"),
    ],
)
def test_a_sub_agent_sheds_the_mark_unless_it_cannot_be_started(shop, tools, agent):
    assert gate(shop(tools, [WHEN_MARKED], agent)) == "open"
    assert gate(shop(tools, [WHEN_MARKED, ("deny", "tool: [task, Agent]")], agent)) == "ask"


def test_fixes_do_not_take_away_a_sub_agent_tool_that_is_always_there(shop):
    workspace = shop(PAY, [WHEN_MARKED], OPENCODE, sink="tier: confirm")
    assert gate(workspace.with_candidate(workspace.fixes().candidate)) == "ask"


def test_diff_judges_a_childs_new_tool_under_its_callers_rules(write):
    write("organization.yaml", "mode: enforce")
    file = write(
        "departments/d.yaml",
        """
        tools: {task: {delegates_to: [helper]}, pay: , look: }
        agents:
          a: {tools: [task]}
          helper: {tools: [look], rules: [{match: {tool: pay}, effect: deny}]}
        """,
    )
    found = tm.load(file.parents[1]).diff({"agents": {"helper": {"tools": ["look", "pay"]}}})
    assert [[scope.name for scope in each.scopes] for each in found.loosenings] == [["a"]]


def writing(when):
    return f"{{write: {{writes: [{{sink: harm, when: {{filePath: '{when}'}}}}]}}}}"


def on_path(effect, *globs):
    return effect, f"tool: write, args: {{filePath: {list(globs)}}}"


NO_WRITES = ("deny", "tool: write")
LINUX = "case_sensitive_paths: true"


@pytest.mark.parametrize(
    ("when", "rules", "top", "witness"),
    [
        ("*.env", [on_path("deny", "*.env*")], "", "EXAMPLE.ENV"),
        ("*/.env", [on_path("deny", "*.env")], LINUX, ".env/."),
        ("*/.env", [on_path("deny", "*.env*")], LINUX, None),
        ("/etc/*", [on_path("deny", "/etc/*", "etc/*")], LINUX, "//etc//example"),
        ("*/.ssh/*", [on_path("deny", "*.ssh/*")], LINUX, ".ssh\\example"),
        ("/etc/*", [NO_WRITES, on_path("allow", "/srv/*")], "", "/srv/../etc/example"),
        ("/etc/*", [NO_WRITES, on_path("allow", "/srv/*"), on_path("deny", "*..*")], "", None),
        ("/srv/app/keys/*", [on_path("deny", "*srv*")], LINUX, "keys/example"),
    ],
)
def test_a_path_names_a_file_however_it_is_spelt(shop, when, rules, top, witness):
    path = path_of(shop(writing(when), rules, top=top))
    assert path.gate == ("open" if witness else "deny")
    assert path.steps[-1].witness == (witness and {"filePath": witness})


def test_an_agent_that_works_in_the_folder_needs_no_folder_name(shop):
    rules = [on_path("deny", "*app*")]
    assert gate(shop(writing("/srv/app/*"), rules, top=LINUX)) == "deny"
    inside = "in_traces: {projects: [/srv/app]}"
    assert gate(shop(writing("/srv/app/*"), rules, inside, LINUX)) != "deny"


@pytest.mark.parametrize("when", ["/etc/*", "*.env", "~/.config/x/*", "C:\\keys\\*", "a/*/b.[jy]*"])
def test_our_own_globs_close_what_they_claim(shop, write, when):
    write("traces/t.jsonl", '{"session": "s", "agent": "a", "tool": "write", "args": {}}')
    workspace = shop(writing(when), [])
    for candidate in (workspace.fixes().candidate, workspace.suggest().candidate):
        changed = workspace.with_candidate(candidate)
        assert gate(changed) == "deny"
        assert (
            changed.explain("write", {"filePath": "src/main.c"}, agent="a").decision.effect
            == "allow"
        )


@pytest.mark.parametrize(
    "agent", ["", "runtime: claude-code, sandbox: {read_only: claude_code_config}"]
)
def test_gates_are_proved_on_the_names_that_rules_see(shop, agent):
    tools = "{Write: {writes: [{sink: harm, when: {file_path: '*/x'}}]}}"
    as_written = ("deny", "tool: Write, args: {file_path: '*x*'}")
    as_seen = on_path("deny", "*x*")
    assert gate(shop(tools, [as_written], agent, LINUX)) == "open"
    assert gate(shop(tools, [as_written, as_seen], agent, LINUX)) == "deny"


def test_a_common_name_with_no_runtime_is_the_users_own_tool(shop):
    assert gate(shop("{write_file: {writes: [harm]}}", [("deny", "tool: write_file")])) == "deny"


def test_a_file_that_write_changes_can_be_edited_and_patched_too(shop):
    tools = writing("/etc/*")[:-1] + ", edit: , apply_patch: }"
    for denied, expected in (("write, edit", "open"), ("write, edit, apply_patch", "deny")):
        assert gate(shop(tools, [("deny", f"tool: [{denied}]")], "runtime: opencode")) == expected


def tool(writes, **properties):
    schema = {"properties": {k: yaml.safe_load(v) for k, v in properties.items()}}
    return yaml.safe_dump(
        {"t": {"writes": [yaml.safe_load(f"{{sink: harm, {writes}}}")], "input_schema": schema}}
    )


LIST = "{type: array, items: {type: string}}"
TEXT = "{type: string}"


@pytest.mark.parametrize(
    ("schema", "witness"),
    [
        (LIST, ["prod"]),
        (f"{{anyOf: [{LIST}, {{type: 'null'}}]}}", ["prod"]),
        (f"{{type: array, items: {{properties: {{id: {TEXT}}}}}}}", [{"id": "prod"}]),
        (TEXT, None),
    ],
)
def test_when_describes_each_item_of_a_list(shop, schema, witness):
    tools = tool("when: {x: prod}", x=schema)
    step = path_of(shop(tools, [("deny", "args: {x: prod}")])).steps[-1]
    assert step.witness == (witness and {"x": witness})
    assert gate(shop(tools, [("deny", "args: {x: '*prod*'}")])) == "deny"


@pytest.mark.parametrize(
    ("tools", "denied"),
    [
        (tool("when: {force: 'true'}", force="{type: boolean}"), "force: 'true'"),
        (tool("when: {target: 'keys/*'}", target=TEXT), "target: 'keys/*'"),
        (tool("when: {output: '*.env'}", output=TEXT), "output: '*.env'"),
        (tool("when: {x: prod}", x="{type: string, format: path}"), "x: prod"),
        (tool("when: {to: '*@rival.example'}", to=TEXT), "to: '*@rival.example'"),
        (tool("when: {url: '*admin.example*'}", url=TEXT), "url: '*admin.example*'"),
        (tool("when: {branch: main}", branch="{type: string, default: main}"), "branch: main"),
        (tool("when: {misspelt: x}", real=TEXT), "misspelt: x"),
        (tool("when: {url: 'https://a.example/*'}", url=TEXT), "url: 'https://a.example/*'"),
    ],
)
def test_a_rule_that_only_repeats_the_inventory_proves_nothing(shop, tools, denied):
    workspace = shop(tools, [("deny", f"args: {{{denied}}}")])
    assert gate(workspace) == "open"
    assert gate(workspace.with_candidate(workspace.fixes().candidate)) == "deny"


def test_a_branch_is_no_file(shop):
    tools = tool("when: {branch: 'release/*'}", branch=TEXT)
    assert gate(shop(tools, [("deny", "args: {branch: 'release/*'}")])) == "deny"


@pytest.mark.parametrize("home", ["~", "$HOME", "%USERPROFILE%"])
def test_the_home_folder_can_be_anywhere(shop, home):
    rules = [NO_WRITES, on_path("allow", "/home/bob/.ssh/config")]
    assert gate(shop(writing(f"{home}/.ssh/*"), rules)) == "open"


URLS = "destination: {argument: urls, kind: url}"
TO = "destination: {argument: to, kind: email}"


@pytest.mark.parametrize(
    ("tools", "allowed", "expected"),
    [
        (tool(URLS, urls=LIST), 'urls: "[[]\'https://a.example/*"', "open"),
        (tool(URLS, urls=LIST), "urls: \"[[]'https://a.example/x']\"", "ask"),
        (tool(URLS, urls=TEXT), "urls: 'https://a.example/*'", "open"),
        (tool(TO, to=TEXT), "to: us@a.example", "ask"),
        *(
            (tool(TO, to=TEXT, **{copy: TEXT}), "to: us@a.example", "open")
            for copy in ("bcc", "Bcc", "ccRecipients", "cc_addresses")
        ),
        (tool(TO, to=TEXT, topic=TEXT), "to: us@a.example", "ask"),
        *((tool(TO, to=TEXT), f"to: '{blank}'", "open") for blank in ("", "None", "[[]]")),
    ],
)
def test_every_destination_of_a_call_must_be_ours(shop, tools, allowed, expected):
    assert gate(shop(tools, [("ask", "tool: t"), ("allow", f"args: {{{allowed}}}")])) == expected


def test_a_shells_command_is_where_its_schema_says(shop):
    tools = "{t: {shell: true, writes: [harm], input_schema: {properties: {cmd: {}}}}}"
    assert gate(shop(tools, [("ask", "command: {any_program: '*'}")])) == "open"
    for command, expected in (("ls", "ask"), ("ls*", "open")):
        rules = [("ask", "tool: t"), ("allow", f"args: {{cmd: '{command}'}}")]
        assert gate(shop(tools, rules)) == expected


def test_a_shells_environment_chooses_its_program_too(shop):
    tools = "{t: {shell: true, writes: [harm], input_schema: {properties: {command: , env: }}}}"
    rules = [("ask", "tool: t"), ("allow", "args: {command: ls}")]
    assert gate(shop(tools, rules)) == "open"
    assert gate(shop(tools, [*rules, ("ask", "args: {env: '*'}")])) == "ask"


def allowing(command):
    return [("ask", "tool: bash"), ("allow", f"tool: bash, args: {{command: '{command}'}}")]


BASH = "{bash: {writes: [harm]}}"


def test_a_command_on_no_list_is_not_known_to_be_harmless(shop):
    step = path_of(shop(BASH, allowing("tidewatch upgrade head"))).steps[-1]
    assert step.gate == "unknown"
    assert "'tidewatch upgrade head'" in step.sentence


@pytest.mark.parametrize(
    "command",
    [
        *(
            "ls; frob",
            "ls > x",
            "PAGER=x ls",
            "./ls",
            "ls & frob",
            "ls\nfrob",
            "ls 'a",
            "sort -o x",
        ),
        *("git diff --ext-diff", "git -c a=b status", "npm --version", "systemctl restart x"),
    ],
)
def test_commands_that_only_begin_harmlessly(command):
    assert not is_harmless(command, edits_files=False)


@pytest.mark.parametrize("writer", ["write: ", "move_file: ", "put: {route: file}"])
def test_git_status_is_harmless_only_while_its_settings_cannot_be_edited(shop, writer):
    tools, rules = f"{{bash: {{writes: [harm]}}, {writer}}}", allowing("git status")
    assert gate(shop(tools, rules)) == "unknown"
    assert gate(shop(tools, [*rules, ("ask", "tool: [write, move_file, put]")])) == "ask"


def test_the_verdict_and_the_page_to_sign_name_every_trusted_command(shop, tmp_path):
    commands = [f"df -h /disk{number}" for number in range(40)]
    rules = [("ask", "tool: bash"), ("allow", f"args: {{command: {commands}}}")]
    result = shop(BASH, rules, sink="tier: confirm").report(tmp_path / "r.html")
    (said,) = (each.message for each in result.caveats if each.check == "rests-on-commands")
    first_page = (tmp_path / "r.html").read_text("utf-8").partition("Signed")[0]
    assert all(each in said and each in first_page for each in commands)


FETCH = "{webfetch: {writes: [{sink: harm, destination: {argument: url, kind: url}}]}}"


@pytest.mark.parametrize(
    ("rules", "top"),
    [
        ([], "sandbox: {egress: [docs.acme-shop.com]}\n"),
        (
            [("deny", "tool: webfetch"), ("allow", "args: {url: 'https://docs.acme-shop.com/*'}")],
            "",
        ),
    ],
)
def test_a_public_host_is_ours_only_if_we_say_so(shop, rules, top):
    assert gate(shop(FETCH, rules, top=top)) == "unknown"
    path = path_of(shop(FETCH, rules, top=top + "own_hosts: [acme-shop.com]"))
    assert path.gate == "deny"
    assert "docs.acme-shop.com" in path.named_destinations[0]


@pytest.mark.parametrize(
    ("confirmed", "agent", "logged", "expected"),
    [
        (False, "", None, "unknown"),
        (True, "", None, "deny"),
        (False, "origin: backend", None, "deny"),
        (False, "", '{"x": 1}', "deny"),
        (True, "", "{}", "unknown"),
    ],
)
def test_a_gate_on_arguments_waits_until_they_are_confirmed(
    shop, write, confirmed, agent, logged, expected
):
    if logged:
        details = {"phase": "before", "session_ref": "s", "seq": 1, "args_preview": logged}
        row = {"id": 1, "action": "tool_event", "entity_id": "a", "entity_name": "t"}
        row |= {"created_at": "2027-01-01T09:00:00", "details": details}
        write("traces/audit.json", json.dumps([row]))
    rules = [("deny", "args: {x: prod}")]
    paths = shop(tool("when: {x: prod}", x=TEXT), rules, agent, confirmed=confirmed).paths()
    assert [path.gate for path in paths] == [expected]
    warned = "arguments-unconfirmed" in [each.check for each in paths.warnings]
    assert warned == (expected == "unknown")


@pytest.mark.parametrize("confirmed", [False, True])
def test_replay_says_first_how_many_decisions_need_arguments(shop, write, cli, confirmed):
    calls = [{"session": "s", "agent": "a", "tool": "t", "args": {"x": x}} for x in ("prod", "b")]
    write("traces/t.jsonl", "\n".join(map(json.dumps, calls)))
    shop(tool("when: {x: prod}", x=TEXT), [("deny", "args: {x: prod}")], confirmed=confirmed)
    said = "1 of 2 (50%) decisions depend on the call's arguments"
    assert (said in " ".join(cli("replay").out.splitlines()[:6])) != confirmed
    assert (said in cli("replay", "--format", "json").err) != confirmed


def test_a_hidden_argument_of_a_backend_call_matches_no_rule(shop):
    tools = "{t: {writes: [{sink: harm, when: {_x: prod}}]}}"
    for key in ("_x", "'*'"):
        assert gate(shop(tools, [("deny", f"args: {{{key}: prod}}")], "origin: backend")) == "open"


def test_the_backend_decides_its_own_servers_tools_again(shop):
    assert gate(shop("{fabagent_pay: {writes: [harm]}}", [("deny", "tool: pay")])) == "deny"


def test_the_weaker_order_of_a_scopes_documents_counts(shop, write):
    write("policies/all.yaml", "[{id: all, match: {tool: '*'}, effect: allow}]")
    write("policies/no.yaml", "[{id: no, match: {tool: pay}, effect: deny}]")
    tools = "{pay: {writes: [harm]}}"
    step = path_of(shop(tools, [], top="policies: [all.yaml, no.yaml]")).steps[-1]
    assert (step.gate, step.rule) == ("open", "all")
    assert "load all.yaml last" in step.sentence
    nested = shop(tools, [], "policies: [no.yaml]", "policies: [all.yaml]")
    assert gate(nested) == "deny"
    alone = shop("{pay: }", [], top="policies: [no.yaml]")
    assert alone.diff({"policies": ["all.yaml", "no.yaml"]}).loosenings


@pytest.mark.parametrize(
    ("control", "expected"),
    [("", "unknown"), ("sees_sub_agents: true", "deny"), ("sees_sub_agents: false", "open")],
)
def test_a_hook_that_may_miss_sub_agents_proves_nothing(shop, control, expected):
    agent = f"runtime: gemini-cli, control: {{{control}}}"
    assert gate(shop("{pay: {writes: [harm]}}", [("deny", "tool: pay")], agent)) == expected


def test_a_running_shell_takes_text_that_codex_does_not_check(shop):
    denied = [("deny", "tool: bash")]
    assert gate(shop(BASH, denied, "runtime: codex")) == "deny"
    one_allowed = [*denied, ("allow", "args: {command: uptime}")]
    assert gate(shop(BASH, one_allowed, "runtime: codex")) == "unknown"
    assert gate(shop(BASH, one_allowed, "runtime: opencode")) == "deny"


def test_a_mentioned_file_reaches_claude_code_without_a_read(shop):
    tools, rules = "{read: {reads: [mail]}, pay: {writes: [harm]}}", [("deny", "tool: read")]
    assert gate(shop(tools, rules, "runtime: claude-code, prompt_reads: []")) == "open"
    assert gate(shop(tools, rules, OPENCODE)) == "deny"
