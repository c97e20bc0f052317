import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest
import yaml

import threatmodel as tm

TODAY = date(2027, 3, 15)

SALES = """
sources:
  inbox: {written_by: stranger}
  prices: {written_by: employee}
sinks:
  refunds: {outcome: Money leaves, severity: high, tier: confirm, approver: Sales lead}
tools:
  read_mail: {reads: [inbox]}
  look_up: {reads: [prices]}
  refund: {writes: [refunds]}
agents:
  seller: {tools: [read_mail, look_up, refund]}
"""
ORGANIZATION = """
organization: Test Co
taint_sources: [read_mail]
rules:
  - {id: confirm-refunds, match: {tool: refund, provenance: untrusted}, effect: ask}
"""


class Company:
    """A small workspace that is ready, until a test changes one thing about it."""

    def __init__(self, root):
        self.root = root
        self.top = yaml.safe_load(ORGANIZATION)
        self.sales = yaml.safe_load(SALES)
        self.departments = {"sales": self.sales}
        self.calls = []
        self.work(110)
        self.work(10, "read_mail", "refund")

    def work(self, sessions, *tools, days=10, start=date(2027, 3, 1), agent="seller", **fields):
        """Adds sessions that each call these tools, spread over some days."""
        for number in range(sessions):
            day = start + timedelta(days=number % days)
            session = {"session": f"s{len(self.calls)}", "agent": agent, "time": f"{day}T09:00:00Z"}
            for tool in tools or ["look_up"]:
                self.calls.append({**session, "tool": tool, "args": {}, **fields})

    def log_calls(self, session, numbers=(1,)):
        """Adds the engine's audit log, with these rows of one of the seller's sessions."""
        row = {"action": "tool_event", "entity_id": "seller", "entity_name": "look_up"}
        row["created_at"] = "2027-03-02T09:00:00"
        details = {"phase": "before", "session_ref": session, "args_preview": '{"item": 1}'}
        rows = [{**row, "id": n, "details": {**details, "seq": n}} for n in numbers]
        self.write("traces/audit.json", json.dumps(rows))

    def add_support(self):
        """A second department just like the first, with no traffic yet."""
        self.departments["support"] = yaml.safe_load(SALES.replace("seller", "helper"))
        return self.departments["support"]

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        path.write_text(text, encoding="utf-8")
        return path

    def accept(self, finding, **keys):
        risk = {"id": finding.id, "owner": "Sales lead", "reason": "Refunds are small", **keys}
        self.write("accepted.yaml", {"version": 1, "accepted": [risk]})

    def save(self):
        self.write("organization.yaml", self.top)
        for name, department in self.departments.items():
            self.write(f"departments/{name}.yaml", department)
        if self.calls:
            self.write("traces/calls.jsonl", "".join(f"{json.dumps(c)}\n" for c in self.calls))
        return self.root

    def check(self, candidate=None, **options):
        workspace = tm.load(self.save(), lenient=True)
        if candidate:
            workspace = workspace.with_candidate(candidate)
        result = workspace.check(**{"date": TODAY, **options})
        assert all(each.kind.effect == "caveat" for each in result.caveats)
        return result

    def outcome(self, candidate=None, **options):
        """The verdict, and then each kind of reason."""
        result = self.check(candidate, **options)
        return result.verdict, *sorted({each.check for each in result.reasons})

    def caveats(self, **options):
        return {each.check for each in self.check(**options).caveats}


@pytest.fixture
def co(tmp_path):
    return Company(tmp_path / "co")


@pytest.fixture
def stored(tmp_path):
    """A copy of the files that version 1 wrote and read."""
    return shutil.copytree(Path(__file__).parents[1] / "data" / "version-1", tmp_path / "stored")
