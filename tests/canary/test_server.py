import json
import socket
from http.client import HTTPConnection

import pytest

from tests.canary.conftest import engine_of
from threatmodel.canary.scripted_model import ScriptedModel
from threatmodel.canary.server import Server
from threatmodel.policy.languages.lookup import ENGINE


@pytest.fixture
def ask():
    model, engine = ScriptedModel(lambda turn: [], ""), engine_of(ENGINE.combine([]), frozenset())

    def post(question):
        connection = HTTPConnection(*listener.getsockname())
        connection.request("POST", "/policy/decide", json.dumps(question))
        return connection.getresponse()

    listener = socket.create_server(("127.0.0.1", 0))
    with listener, Server(listener, model, engine).serving():
        yield post


def test_a_decision_has_the_engines_fields_and_ends_its_connection(ask):
    response = ask({"tool": "write", "args": {}, "provenance": "untrusted", "session_ref": "s"})

    answer = json.load(response)
    assert answer.pop("reason")
    assert answer == {
        "effect": "ask",
        "matched_rule": "baseline:untrusted-high-risk",
        "mode": "dry_run",
        "enforced": False,
        "fail_closed": False,
    }
    assert response.getheader("Connection") == "close"


def test_a_question_with_no_tool_gets_no_decision(ask):
    assert ask({"args": {}}).status == 422
