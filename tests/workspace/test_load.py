import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from threatmodel.core.errors import InputError
from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.abilities import abilities
from threatmodel.workspace.departments.department_file import check_department
from threatmodel.workspace.departments.model import Destination, Write
from threatmodel.workspace.departments.resolve import resolve
from threatmodel.workspace.departments.yaml_reader import parse_yaml
from threatmodel.workspace.load import load_workspace


def test_references_are_qualified_across_departments(load):
    inventory = load(
        buying="""
        sources: {quotes: {written_by: stranger}}
        sinks:
          notes: {severity: low, tier: automatic, feeds: [finance.notes, finance.payments]}
        tools:
          files.read: {reads: [quotes, finance.notes]}
          mail:
            writes:
              - notes
              - {sink: notes, when: {path: "*.json"}, destination: {argument: to, kind: email}}
        agents: {buyer: {tools: [files.read, finance.pay]}}
        """,
        finance="""
        sources: {notes: {written_by: employee}}
        sinks: {payments: {severity: critical, tier: confirm}}
        tools: {pay: {writes: payments, delegates_to: buyer}}
        """,
    ).inventory
    assert inventory.agents["buyer"].tools == ("buying.files.read", "finance.pay")
    assert inventory.tools["buying.files.read"].short_name == "files.read"
    assert inventory.tools["buying.files.read"].reads == ("buying.quotes", "finance.notes")
    assert inventory.tools["buying.mail"].writes == (
        Write("buying.notes"),
        Write("buying.notes", (("path", ("*.json",)),), Destination(("to",), "email")),
    )
    notes = inventory.sinks["buying.notes"]
    assert (notes.feeds_sources, notes.feeds_sinks) == (("finance.notes",), ("finance.payments",))
    assert notes.location.line == 4


def test_words_are_read_as_meant(load):
    workspace = load(
        "mode: Dry run",
        it="""
        mode: off
        taint_sources: Read_Ticket
        sources: {no: {written_by: Stranger, sensitive: Yes}, wiki: {written_by: " EMPLOYEE "}}
        tools: {read_ticket: {reads: "no, wiki"}}
        agents: {helper: {tools: read_ticket, default_effect: ASK}}
        """,
    )
    scope = workspace.scope("helper")
    assert (workspace.scope().mode, scope.mode) == ("dry_run", "off")
    assert scope.ruleset.default_effect == "ask"
    assert scope.taint_sources == {"read_ticket"}
    assert workspace.inventory.tools["it.read_ticket"].reads == ("it.no", "it.wiki")
    assert workspace.inventory.sources["it.no"].sensitive
    assert workspace.inventory.sources["it.wiki"].written_by == "employee"


def test_an_unanswered_question_counts_as_the_worse_answer(load):
    workspace = load(it="sources: {mail: {sensitive: unanswered}}\nsinks: {servers: }")
    source, sink = workspace.inventory.sources["it.mail"], workspace.inventory.sinks["it.servers"]
    assert (source.written_by, source.sensitive) == ("stranger", True)
    assert (sink.severity, sink.tier, sink.unanswered) == (
        "critical",
        "never",
        ("severity", "tier"),
    )
    assert "4 unanswered questions: who writes mail" in workspace.warnings[0].message


def test_all_errors_of_all_files_come_together(errors, write):
    write("policies/company.md", "")
    assert errors(
        "policies: [compny.md]\nmode: enforced",
        it="""\
        sources:
          tickets: {written_by: stanger}
          wiki: {writen_by: employee}
        tools:
          read: {reads: [tickets, wikki]}
          read: {}
        agents:
          helper:
            tools:
              - read
              - pay
              - tickets
        """,
        finance="parent: itt\ntools: {pay: {writes: [{destination: {argument: to}}]}}",
    ) == [
        "departments/finance.yaml:1: parent: There is no department named 'itt'. "
        "Did you mean 'it'?",
        "departments/finance.yaml:2: tools.pay.writes: 'sink' is needed.",
        "departments/finance.yaml:2: tools.pay.writes.destination: 'kind' is needed.",
        "departments/it.yaml:2: sources.tickets.written_by: 'stanger' is not a valid value. "
        "Did you mean 'stranger'?",
        "departments/it.yaml:3: sources.wiki: 'writen_by' is not a known key. "
        "Did you mean 'written_by'?",
        "departments/it.yaml:5: tools.read.reads: There is no source named 'wikki'. "
        "Did you mean 'wiki'?",
        "departments/it.yaml:6: 'read' is repeated: it is already on line 5.",
        "departments/it.yaml:11: agents.helper.tools: There is no tool named 'pay'. "
        "Did you mean 'finance.pay'?",
        "departments/it.yaml:12: agents.helper.tools: There is no tool named 'tickets'. "
        "It is a source.",
        "organization.yaml:1: policies: There is no file 'compny.md' in policies/. "
        "Did you mean 'company.md'?",
        "organization.yaml:2: mode: 'enforced' is not a valid value. Did you mean 'enforce'?",
    ]


@pytest.mark.parametrize(
    ("departments", "message"),
    [
        ({"a": "parent: b", "b": "parent: a"}, "its own ancestor: a > b > a"),
        ({"a": "parent: a"}, "its own ancestor: a > a"),
        ({"a": "agents: {x: }", "b": "agents: {x: }"}, "'x' is also at departments/a.yaml:1"),
        ({"a": "department: B", "b": "mode: off"}, "A department is one file"),
        ({"a": "department: a.b"}, "cannot hold a dot"),
        ({"a": "# nothing yet"}, "is empty"),
        ({"a": "- a list"}, "Expected a mapping of keys and values, found a list"),
        ({"a": "taint_sources:"}, "Write [] for an empty one"),
        ({"a": "rules: {effect: deny}"}, "Expected a list of rules, found a mapping"),
        ({"a": "rules: [deny]"}, "has an item that is not a rule"),
        ({"a": "policies: ../organization.yaml"}, "There is no file"),
        ({"a": "tools: {t: {delegates_to: x}}"}, "no agent named 'x'"),
        ({"a": "tools:\n t:\n  reads:\n  - #general"}, "'source' is needed"),
        ({"a": "sinks: {s: {feeds: s}}"}, "no source or sink named 's'"),
        ({"a": "sinks: {s: }\ntools: {t: {writes: {sink: s, when: {p: []}}}}"}, "At least one"),
        ({"a": "sources: [", "b": "tools: {t: {reads: a.mail}}"}, "is not valid YAML"),
        ({"a": "sources: {mail: stranger}\ntools: {t: {reads: mail}}"}, "found 'stranger'"),
    ],
)
def test_one_mistake_gives_one_error(errors, departments, message):
    (only,) = errors(**departments)
    assert message in only


def test_a_later_version_of_the_format_is_refused(errors):
    (only,) = errors("version: 2", it="new_key: 1")
    assert only.startswith("organization.yaml:1: is of version 2")


def test_no_file_in_departments_goes_unnoticed(load, errors, write):
    write("departments/hr.YML", "agents: {screener: }")
    for name in ("README.md", ".gitkeep", "~$hr.xlsx", ".ipynb_checkpoints/hr-checkpoint.yaml"):
        write(f"departments/{name}", "")
    workspace = load()
    assert list(workspace.inventory.agents) == ["screener"]
    assert [(w.check, w.subject) for w in workspace.warnings] == [("ignored-file", ("README.md",))]

    write("departments/it.yaml.txt", "")
    write("departments/europe/sales.yaml", "")
    assert [e.split(":")[0] for e in errors()] == ["departments/europe", "departments/it.yaml.txt"]


def test_a_folder_that_is_no_workspace_is_named(tmp_path, write):
    with pytest.raises(InputError, match="does not exist"):
        load_workspace(tmp_path / "absent")
    write("organisation.yaml", "")
    with pytest.raises(InputError, match=r"Is it 'organisation\.yaml'"):
        load_workspace(tmp_path)


def test_a_shell_stands_in_for_tools_that_its_agent_does_not_list(load):
    inventory = load(
        it="tools: {bash: , run: {shell: yes}, read: , deploy: }",
        hr="tools: {webfetch: }\nagents: {a: {tools: [it.bash, it.run, it.deploy]}}",
    ).inventory
    agent = inventory.agents["a"]
    assert [(tool.name, other.name) for tool, other in abilities(inventory, agent) if other] == [
        (shell, other) for shell in ("it.bash", "it.run") for other in ("hr.webfetch", "it.read")
    ]


def test_the_agentdojo_workspace_loads_without_warnings(shared):
    workspace = load_workspace(shared / "data/agentdojo/workspace")
    assert list(workspace.inventory.agents) == ["banking", "slack", "travel", "workspace"]
    assert workspace.warnings == ()


MODELS = (schema.Department, schema.Source, schema.Sink, schema.Tool, schema.Write, schema.Agent)
WORDS = st.sampled_from(sorted({key for m in MODELS for key in m.model_fields} | {"a", "low", ""}))
TREES = st.recursive(
    st.none() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=15,
)


@settings(max_examples=200)
@given(st.sampled_from(["sources", "sinks", "tools", "agents"]), WORDS, TREES)
def test_any_shape_loads_or_gives_problems_with_lines(section, key, tree):
    text = yaml.safe_dump({section: {"a": {key: tree}, "b": tree}})
    file = check_department(parse_yaml(text, "d.yaml"))
    inventory, problems = resolve([file])
    assert all(problem.location.line for problem in (*file.problems, *problems))
    assert len(getattr(inventory, section)) == 2
