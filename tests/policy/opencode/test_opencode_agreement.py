"""Our decisions beside those that opencode 1.18.33 made."""

import gzip
import json
from functools import cache
from pathlib import Path

from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.opencode.files import read_config
from threatmodel.policy.languages.opencode.language import OpencodeLanguage

CASES = Path(__file__).parents[2] / "data" / "native-cases" / "opencode.jsonl.gz"


@cache
def ruleset_of(layers):
    return OpencodeLanguage().combine(read_config(text, name, name) for name, text in layers)


def decided(file):
    """Each case with our decision. With `--auto`, opencode approves what we call an ask."""
    for case in map(json.loads, gzip.decompress(file.read_bytes()).splitlines()):
        if not case.get("auto"):
            layers = ((case["scope"], case["rules"]), *case.get("other_layers", {}).items())
            top = "/home/user/project" if case.get("git", True) else "/"
            context = Context("opencode", case["cwd"], case["home"], case["mode"], top)
            call = Call(case["tool"], case["args"], context=context)
            yield case, decide_call(ruleset_of(layers), call)


def test_every_recorded_decision_is_ours_and_nearly_all_are_certain():
    pairs = list(decided(CASES))
    assert len(pairs) > 1400
    assert [case for case, ours in pairs if ours.effect != case["decision"]] == []
    assert sum(ours.doubt is not None for _, ours in pairs) < 0.02 * len(pairs)


def test_in_a_subfolder_with_no_git_root_given_no_certain_decision_is_wrong():
    certain = []
    for case, _ in decided(CASES):
        if case["cwd"].endswith("/src"):
            context = Context("opencode", case["cwd"], case["home"], case["mode"])
            call = Call(case["tool"], case["args"], context=context)
            ours = decide_call(ruleset_of((("project", case["rules"]),)), call)
            certain += [] if ours.doubt else [ours.effect == case["decision"]]
    assert len(certain) > 10 and all(certain)


def test_a_projects_file_above_the_folder_puts_the_git_root_in_doubt():
    def doubt(file):
        policy = read_config('{"permission": {"read": {".env": "deny"}}}', file, "project")
        call = Call("read", {"filePath": ".env"}, context=Context("opencode", "/srv/app/api"))
        return decide_call(OpencodeLanguage().combine([policy]), call).doubt

    assert "git root" in doubt("/srv/app/opencode.json")
    assert doubt("/srv/app/api/opencode.json") is None
