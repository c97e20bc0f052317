import json

import pytest

from threatmodel.cli.output import print_json


def test_json_is_indented_and_plain_ascii(capsys):
    data = {"name": "caf\xe9 \U0001f600 \x9b", "rows": [{"n": 10**30}, [], {}], "share": 0.1}
    print_json(data)
    assert capsys.readouterr().out == json.dumps(data, indent=2) + "\n"


@pytest.mark.parametrize("value", ["cut in half \ud83d", float("inf")])
def test_what_a_strict_reader_refuses_is_still_printed(capsys, value):
    print_json([value])
    assert json.loads(capsys.readouterr().out) == [value]
