import json

from threatmodel.inventory.draft.mcp import read_server

RESULT = {"tools": [{"name": "list_orders", "inputSchema": {}}]}


def test_a_reply_may_be_saved_as_an_event_stream(write):
    reply = json.dumps({"id": 1, "result": RESULT}, indent=1).replace("\n", "\r\ndata: ")
    stream = (
        f': ping\r\n\r\ndata: {{"method": "log"}}\r\n\r\nevent: message\r\ndata: {reply}\r\n\r\n'
    )
    server = read_server(write("shop.txt", stream.encode()))
    assert ([tool.name for tool in server.tools], server.has_more) == (["list_orders"], False)


def test_an_empty_cursor_still_points_at_more_tools(write):
    assert read_server(write("shop.json", json.dumps(RESULT | {"nextCursor": ""}))).has_more
