"""What a large company has thousands of is told once, and is not all held in memory."""

import gc
import json

from threatmodel.paths.json_stream import as_json_text
from threatmodel.paths.model import Path
from threatmodel.paths.worst_outcomes import find_paths


def shop(unused=0):
    return {
        "sources": ["mail", "web"],
        "sinks": ["bank", "board"],
        "tools": {
            "look": {"reads": ["mail", "web"]},
            "pay": {"writes": ["bank", "board"]},
            **{f"spare{number}": {"writes": ["bank"]} for number in range(unused)},
        },
        "agents": {"clerk": {"tools": ["look", "pay"]}},
    }


def unused_warnings(workspace):
    return [each for each in find_paths(workspace).warnings if each.check == "unused-tool"]


def test_a_few_unused_tools_get_a_warning_each_and_many_share_one(company):
    assert len(unused_warnings(company(shop=shop(unused=3)))) == 3
    (warning,) = unused_warnings(company(shop=shop(unused=30)))
    assert warning.message.startswith(
        "No agent lists 30 tools, so they are on no path: shop.spare0"
    )
    assert len(warning.places) == 30


def test_streaming_keeps_no_path_that_it_has_written(company):
    def alive():
        return sum(type(each) is Path for each in gc.get_objects())

    paths = find_paths(company(shop=shop()))
    gc.collect()
    before = alive()
    written = json.loads("".join(as_json_text(paths)))
    assert alive() == before
    assert len(written) == 4
    assert written == paths.to_json()
