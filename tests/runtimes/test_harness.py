from threatmodel.runtimes.harness import harness_named_in


def test_a_harness_is_known_by_whole_words_only():
    assert harness_named_in("instrumentation.claude_agent_sdk").name == "claude-code"
    assert harness_named_in("precursor-service") is None
