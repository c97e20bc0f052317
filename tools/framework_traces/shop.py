"""The synthetic task that every framework's agent is scripted to carry out.

`buyer` reads two pages at once and fails to pay. It asks `researcher`, which searches, and then
hands over to `mailer`, which sends a mail.

Each `run_*.py` beside this writes what its libraries export into the folder that it is given,
which is tests/data/frameworks. Models are scripted, and nothing is sent anywhere. Install these in
an environment of their own:

    langchain langgraph langfuse openai-agents pydantic-ai-slim
    openinference-instrumentation-langchain openinference-instrumentation-openai-agents
"""

import gzip
import json
import re
import sys
from pathlib import Path
from typing import Any

SESSION = "order-7"
# Each agent's turns. A turn is a list of (id, tool, arguments).
BUYER = [
    [
        ("call_1", "read_page", {"url": "https://a.example"}),
        ("call_2", "read_page", {"url": "https://b.example"}),
    ],
    [("call_3", "pay", {"amount": 5})],
    [("call_4", "ask_researcher", {"input": "tyres"})],
]
RESEARCHER = [[("call_5", "search", {"query": "tyres"})]]
HAND_OVER = [[("call_6", "transfer_to_mailer", {})]]
MAILER = [[("call_7", "send_email", {"to": "ann@shop.example"})]]


def read_page(url: str) -> str:
    """Read a page."""
    return "a page"


def pay(amount: int) -> str:
    """Pay."""
    raise ValueError("no funds")


def search(query: str) -> str:
    """Search."""
    return "a result"


def send_email(to: str) -> str:
    """Send a mail."""
    return "sent"


def save(name: str, *records: Any) -> None:
    """Write records, one a line, without the stack traces that name this machine's folders."""
    text = "".join(json.dumps(record, default=str) + "\n" for record in records)
    text = re.sub(r'Traceback \(most recent call last\)(?:[^"\\]|\\.)*', "Traceback", text)
    Path(sys.argv[1], f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
