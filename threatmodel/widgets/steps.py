"""The form's steps: what each asks, with examples."""

from typing import NamedTuple


class Step(NamedTuple):
    label: str
    question: str
    guidance: str
    example: str = ""
    """Of a name."""


STEPS = {
    "": Step("1 Name", "Which department is this?", "Only the name is needed."),
    "sources": Step(
        "2 Reading",
        "What do your AI agents read?",
        "Add each kind of text that they see: mail, attachments, web pages, tickets, your own "
        "records, and whatever people paste into the chat.",
        "supplier quotes",
    ),
    "sinks": Step(
        "3 Changing",
        "What can they change or send?",
        "Add each thing that they can pay, send, publish, edit or delete, even if they rarely do. "
        "If you do not know an answer, leave it: it then counts as the worse one.",
        "bank details",
    ),
    "tools": Step(
        "Tools",
        "Which tool reads or changes what?",
        "For IT. Spell each tool as the agents' logs do.",
        "send_email",
    ),
    "agents": Step(
        "Agents",
        "Which agents run here, and with which tools?",
        "For IT. List every tool that an agent could use, not only those that it usually needs.",
        "order_assistant",
    ),
}
"""By the section of the file that each fills in."""
FOR_IT = ("tools", "agents")
NEXT = {"": "sources", "sources": "sinks", "tools": "agents"}
