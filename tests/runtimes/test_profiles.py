import pytest

from threatmodel.runtimes.harness import harness
from threatmodel.runtimes.profile import RUNTIMES, profile


@pytest.mark.parametrize("name", RUNTIMES)
def test_a_profile_has_its_sources_a_shell_and_no_tool_twice(name):
    known = profile(name)
    translated = harness(known.translated_by).tools if known.translated_by else {}

    assert known.sources
    assert "bash" in known.tools.values()
    assert not set(translated) & set(known.untranslated_tools)


def test_the_matrix_shows_what_is_unverified_as_unknown(cli):
    sees = {each["name"]: each["hook"]["sees"] for each in cli("runtimes", "--format", "json").json}

    assert (sees["codex"]["web"], sees["cursor-cloud"]["web"]) == ("no", "unknown")


def test_one_runtime_is_shown_in_full_and_a_wrong_name_gets_a_hint(cli):
    assert "CLAUDE.md" in cli("runtimes", "Claude Code").out
    assert "Did you mean 'codex'?" in cli("runtimes", "codx").err
