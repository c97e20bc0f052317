import json

import pytest

from threatmodel.core.json_text import masked_json
from threatmodel.core.masking import MASKED


@pytest.mark.parametrize("indent", [False, True])
@pytest.mark.parametrize("ensure_ascii", [False, True])
@pytest.mark.parametrize(
    "value", ["請求書", "\ud800", float("nan"), 1e22, 2**70, [], {}, [{}, None]]
)
def test_the_text_is_what_the_standard_encoder_writes(value, indent, ensure_ascii):
    data = {"value": value, "list": [1, value]}
    expected = json.dumps(data, indent=2 if indent else None, ensure_ascii=ensure_ascii)
    assert masked_json(data, indent=indent, ensure_ascii=ensure_ascii) == expected


@pytest.mark.parametrize("indent", [False, True])
def test_credentials_are_masked(indent):
    text = masked_json({"args": {"password": "x7" * 8}}, indent=indent)
    assert json.loads(text) == {"args": {"password": MASKED}}
