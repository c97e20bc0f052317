import json

import polars as pl
import pytest

from threatmodel.traces.read import read_traces


def decision(tool, effect="allow", provenance="trusted", source="workstation", **details):
    details |= {"effect": effect, "provenance": provenance, "source": source}
    return "policy_decision", tool, details


def before(tool, arguments=None, **details):
    preview = None if arguments is None else json.dumps(arguments)[:2000]
    return "tool_event", tool, {"phase": "before", "args_preview": preview, **details}


def after(tool, **details):
    return "tool_event", tool, {"phase": "after", **details}


def rows(*events):
    """As the API returns them: newest first."""
    return [
        {
            "id": f"row-{seq}",
            "action": action,
            "entity_id": "buyer",
            "entity_name": tool,
            "company_id": "example-co",
            "details": {"seq": seq, "session_ref": "s", **details},
            "created_at": f"2027-01-01T10:{seq // 60:02}:{seq % 60:02}",
        }
        for seq, (action, tool, details) in reversed(list(enumerate(events, 1)))
    ]


def as_table_dump(row):
    row = dict(row)
    return {"details_json": json.dumps(row.pop("details")), **row}


def as_chain_row(row):
    details = dict(row["details"])
    return {
        "id": f"chain-{row['id']}",
        "seq": details.pop("seq"),
        "actor_id": row["entity_id"],
        "target": row["entity_name"],
        "payload_json": json.dumps(details),
        **{key: row[key] for key in ("action", "created_at", "company_id")},
    }


@pytest.fixture
def audit(write):
    return lambda *pages: read_traces(
        write(f"page-{number}.json", json.dumps(page, indent=1))
        for number, page in enumerate(pages)
    )


LOG = rows(
    decision("webfetch"),
    before("webfetch", {"url": "u"}),
    after("webfetch"),
    ("update", "Company policy", {}),
    decision("bash", "ask", "untrusted", matched_rule="risky"),
    before("bash", {"command": "ls"}, decision="ask"),
    decision("db_query", source="backend", session_ref="b"),
)
FIELDS = ("tool", "args", "ok", "origin", "recorded_effect", "recorded_rule", "agent")
CALLS = [
    ("webfetch", {"url": "u"}, True, "workstation", "allow", None, "buyer"),
    ("bash", {"command": "ls"}, False, "workstation", "ask", "risky", "buyer"),
    ("db_query", None, True, "backend", "allow", None, "buyer"),
]


@pytest.mark.parametrize("shape", [dict, as_table_dump, as_chain_row])
def test_three_rows_make_one_call_in_every_shape(audit, column, shape):
    traces = audit([shape(row) for row in LOG])
    assert column(traces, *FIELDS) == CALLS
    assert (traces.skipped, traces.warnings) == ((), ())


def test_overlapping_pages_and_both_tables_merge(audit, column):
    traces = audit(LOG[:4], LOG[1:], [as_chain_row(row) for row in LOG[2:5]])
    assert column(traces, *FIELDS) == CALLS


def test_rows_without_numbers_are_merged_by_id_and_keep_their_order(audit, column):
    log = [
        {**row, "created_at": "2027-01-01T10:00:00", "details": {**row["details"], "seq": None}}
        for row in LOG
    ]
    assert column(audit(log, log[:3]), *FIELDS) == CALLS


def test_cut_arguments_keep_their_start(audit, column):
    arguments = {"filePath": "/home/.ssh/config", "content": "x" * 3000}
    [(kept, cut)] = column(audit(rows(before("write", arguments))), "args", "args_cut")
    assert (kept["filePath"], kept["content"][:3], cut) == ("/home/.ssh/config", "xxx", True)


def test_a_call_decided_while_another_runs_shares_its_turn(audit, column):
    log = rows(
        *(decision("webfetch"), decision("bash"), before("webfetch"), before("bash")),
        *(after("bash"), after("webfetch"), decision("write", "ask", "untrusted")),
    )
    assert column(audit(log), "turn") == [1, 1, 2]


def test_taint_that_the_plugin_saw_ends_a_turn(audit, column):
    log = rows(
        *(decision("bash"), decision("webfetch"), after("webfetch")),
        *(decision("write", "ask", "untrusted"), after("bash")),
    )
    assert column(audit(log), "turn") == [1, 1, 2]


def test_a_retry_finishes_and_the_failed_call_before_it_does_not(audit, column):
    attempt = decision("webfetch"), before("webfetch")
    assert column(audit(rows(*attempt, *attempt, after("webfetch"))), "ok") == [False, True]


def test_a_lost_report_does_not_shift_later_arguments(audit, column):
    idle = [("update", "x", {})] * 60
    log = rows(decision("bash"), *idle, decision("bash"), before("bash", {"command": "ls"}))
    assert column(audit(log), "args") == [None, {"command": "ls"}]


def test_a_log_of_decisions_alone_still_passes_on_taint(audit, column):
    log = rows(decision("webfetch"), decision("bash", "deny", enforced=True))
    assert column(audit(log), "ok") == [True, False]


def test_a_call_decided_before_the_log_began_taints_but_is_not_counted(audit, column):
    traces = audit(rows(after("webfetch"), decision("bash", "ask", "untrusted")))
    assert column(traces, "copied", "ok", "turn") == [(True, True, 1), (False, False, 2)]


@pytest.mark.parametrize("shape", [dict, as_table_dump, as_chain_row])
def test_a_skipped_number_is_surely_a_lost_row_only_in_the_chains_own_table(audit, shape):
    [hole] = audit([shape(row) for row in LOG if row["details"]["seq"] != 4]).warnings
    assert (hole.check, "skips 1 number: 4." in hole.message) == ("audit-log-hole", True)
    assert ("/audit/ingest" in hole.message) == (shape is not as_chain_row)
    assert "auditevent" in hole.remedy


def test_the_chains_table_accounts_for_numbers_that_ingested_rows_used_up(audit, column):
    page = [row for row in LOG if row["details"]["seq"] != 4]
    ingested = {**as_chain_row(LOG[3]), "action": "note", "payload_json": '{"origin": "client"}'}
    traces = audit(page, [ingested])
    assert (column(traces, *FIELDS), traces.warnings, traces.skipped) == (CALLS, (), ())


@pytest.mark.parametrize(
    ("pages", "cut"),
    [
        ([slice(100)], True),
        ([slice(500)], True),
        ([slice(99)], False),
        ([slice(500, 600)], False),
        ([slice(100), slice(90, 120)], False),
        ([slice(100), slice(90, 190)], True),
    ],
)
def test_a_full_page_with_nothing_before_it_is_reported(audit, pages, cut):
    log = rows(*[decision("read")] * 600)
    warnings = audit(*(log[page] for page in pages)).warnings
    assert [each.check for each in warnings] == ["audit-log-cut"] * cut


def on_the_backend(tool, effect="allow", **details):
    return decision(tool, effect, source="backend", **{"session_ref": None, **details})


@pytest.mark.parametrize(
    ("first", "second", "recorded"),
    [
        ("allow", "deny", ("deny", "b")),
        ("ask", "allow", ("ask", "a")),
        ("ask", "ask", ("ask", "a")),
    ],
)
def test_the_two_decisions_of_an_mcp_call_make_one_call(audit, column, first, second, recorded):
    log = rows(
        decision("fabagent_query", first, matched_rule="a"),
        before("fabagent_query", {"sql": "x"}),
        on_the_backend("query", second, matched_rule="b"),
        after("fabagent_query"),
    )
    assert column(audit(log), "tool", "ok", "recorded_effect", "recorded_rule") == [
        ("fabagent_query", True, *recorded)
    ]


def test_mcp_calls_that_overlap_each_get_their_own_second_decision(audit, column):
    log = rows(
        decision("fabagent_query", session_ref="slow"),
        decision("fabagent_query", session_ref="quick"),
        on_the_backend("query", "deny"),
        after("fabagent_query", session_ref="quick"),
        on_the_backend("query", "ask"),
        after("fabagent_query", session_ref="slow"),
    )
    assert sorted(column(audit(log), "session", "recorded_effect")) == [
        ("quick", "deny"),
        ("slow", "ask"),
    ]


@pytest.mark.parametrize(
    "events",
    [
        [decision("fabagent_query", "deny", enforced=True), on_the_backend("query")],
        [decision("fabagent_query"), after("fabagent_query"), on_the_backend("query")],
        [decision("fabagent_query"), *[("update", "x", {})] * 60, on_the_backend("query")],
        [decision("fabagent_query"), on_the_backend("query", session_ref="web")],
        [decision("fabagent_other"), on_the_backend("query")],
        [decision("fabagent_query"), on_the_backend("query"), on_the_backend("query")],
    ],
)
def test_any_other_backend_decision_is_a_call_of_its_own(audit, column, events):
    assert sorted(column(audit(rows(*events)), "origin")) == ["backend", "workstation"]


@pytest.mark.parametrize("sent", [None, {}])
def test_an_engine_that_received_no_arguments_is_reported(audit, column, sent):
    traces = audit(rows(decision("bash"), before("bash", sent), after("bash")))
    assert [warning.check for warning in traces.warnings] == ["engine-received-no-arguments"]
    assert column(traces, "args") == [None]


def test_one_call_without_arguments_is_no_sign_of_that(audit, column):
    traces = audit(rows(before("list", {}), before("bash", {"command": "ls"})))
    assert (column(traces, "args")[0], traces.warnings) == ({}, ())


def test_a_dump_may_be_csv(column, tmp_path):
    pl.DataFrame(map(as_table_dump, LOG)).write_csv(tmp_path / "audit.csv")
    assert column(read_traces(tmp_path), *FIELDS) == CALLS


def test_a_row_with_broken_details_is_skipped(audit):
    traces = audit([{**as_table_dump(LOG[0]), "details_json": "{"}, *LOG[1:]])
    assert (len(traces), len(traces.skipped)) == (2, 1)
