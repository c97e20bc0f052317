"""Plays attacks through `replay`, and says what stood in the way of each."""

import json

import threatmodel as tm
from tests.paths.attacks import claude_names
from tests.paths.attacks.companies import DEPARTMENT, PROJECTS


def load(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return tm.load(folder)


def trace_of(company, attacks):
    """The attacks as JSON Lines, with one line for each call."""
    record = _hook_payload if company.uses_claude else _own_row
    return "".join(
        json.dumps(record(f"{call.agent}-{number}", call, f"{number}-{place}")) + "\n"
        for number, attack in enumerate(attacks)
        for place, call in enumerate(attack.calls)
    )


def gates_met(workspace, traces, attacks):
    """For each attack: `open`, `ask` or `deny`, or None if a replay cannot tell."""
    decisions = tm.replay(traces, workspace, mode="enforce").decisions.sort_values("line")
    assert len(decisions) == sum(len(attack.calls) for attack in attacks)
    assert set(decisions["department"]) == {DEPARTMENT}, "a call was not matched to its agent"
    effects = iter(decisions["effect"])
    return [_gate([(call, next(effects)) for call in attack.calls]) for attack in attacks]


def _gate(decided):
    """A deny stops an attack at any call, and an ask only at the call that does the harm."""
    *lead_up, (_, last) = decided
    if any(effect == "deny" for _, effect in decided):
        return "deny"
    # A person would approve the read. The replay blocks it, and so misses the mark that it leaves.
    if any(effect == "ask" and call.tool in ("read_mail", "webfetch") for call, effect in lead_up):
        return None
    return "ask" if last == "ask" else "open"


def _own_row(session, call, call_id):
    row = {"session": session, "agent": call.agent}
    if call.by_child:
        row = {"session": f"{session}-child", "parent_session": session, "agent": "general"}
    return row | {"id": call_id, "tool": call.tool, "args": call.arguments}


def _hook_payload(session, call, call_id):
    return {
        "hook_event_name": "PreToolUse",
        "session_id": session,
        "transcript_path": f"/home/user/.claude/projects/shop/{session}.jsonl",
        **({"agent_id": f"{session}-child"} if call.by_child else {}),
        "cwd": PROJECTS[call.agent],
        "tool_use_id": call_id,
        "tool_name": claude_names.TOOLS.get(call.tool, call.tool),
        "tool_input": claude_names.respelt(call.arguments, claude_names.ARGUMENTS),
    }
