import json

import pytest

from threatmodel.policy.languages.opencode.files import read_config
from threatmodel.policy.languages.opencode.language import OpencodeLanguage


@pytest.fixture
def rules():
    """Makes the rule set of a project's `permission` block, or of a whole file's text."""

    def combined(permission):
        is_file = isinstance(permission, str)
        text = permission if is_file else json.dumps({"permission": permission})
        return OpencodeLanguage().combine([read_config(text, "opencode.json")])

    return combined
