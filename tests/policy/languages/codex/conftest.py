import pytest

from threatmodel.policy.languages.lookup import read_policy, rulesets_of

PLACES = {
    "user": "home/ann/.codex/rules/mine.rules",
    "default": "home/ann/.codex/rules/default.rules",
    "project": "home/ann/shop/.codex/rules/default.rules",
    "config": "home/ann/.codex/config.toml",
    "project_config": "home/ann/shop/.codex/config.toml",
}


@pytest.fixture
def codex(tmp_path):
    """The rule set of these texts, each saved in its usual place."""

    def combined(**texts):
        policies = []
        for place, text in texts.items():
            file = tmp_path / PLACES[place]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
            policies.append(read_policy(file))
        return rulesets_of(policies, None, None)[0]

    return combined
