"""The real programs decide calls under settings, and replay must say the same."""

from tests.canary.real_decisions import decide


def test_the_driver_tells_claude_codes_three_decisions_apart(claude_code, tmp_path):
    settings = '{"permissions": {"deny": ["Bash(git push:*)", "Write"]}}'
    calls = [("Bash", {"command": command}) for command in ("ls", "make", "git push")]
    calls.append(("Write", {"file_path": "{project}/a.txt", "content": ""}))

    seen = decide("claude-code", claude_code, settings, calls, tmp_path)

    assert seen.decisions == ["allow", "ask", "deny", "deny"]


def test_the_driver_tells_opencodes_three_decisions_apart(opencode, tmp_path):
    settings = '{"permission": {"bash": {"make": "ask", "git push *": "deny"}, "edit": "deny"}}'
    calls = [("bash", {"command": command}) for command in ("ls", "make", "git push")]
    calls.append(("write", {"filePath": "{project}/a.txt", "content": ""}))

    seen = decide("opencode", opencode, settings, calls, tmp_path)

    assert seen.decisions == ["allow", "ask", "deny", "deny"]
