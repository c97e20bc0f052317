import json

import pytest

from threatmodel.policy.languages.claude_code.documents import read_settings
from threatmodel.policy.languages.claude_code.language import ClaudeCodeLanguage


@pytest.fixture
def settings():
    """Makes the policy and the rule set of one file, from the keys of its `permissions`."""

    def make(layer="project", sandbox=None, **permissions):
        text = json.dumps({"permissions": permissions, "sandbox": sandbox or {}}, indent=1)
        policy = read_settings(text, "settings.json", layer)
        assert not policy.problems
        return policy, ClaudeCodeLanguage().combine([policy])

    return make
