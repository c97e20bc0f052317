import json

import pytest

from threatmodel.traces.read import read_traces


@pytest.fixture
def jsonl(write):
    """Writes records, one a line. Text is written as it is."""

    def jsonl(*records, name="trace.jsonl"):
        lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
        return write(name, "".join(f"{line}\n" for line in lines).encode())

    return jsonl


@pytest.fixture
def read(jsonl):
    return lambda *records: read_traces(jsonl(*records))


@pytest.fixture
def column():
    """One column of the calls as a list, or several as tuples. Arguments come decoded."""

    def column(traces, *names):
        rows = traces.calls.to_dicts()
        for row in rows:
            row["args"] = row["args"] and json.loads(row["args"])
        return [row[names[0]] if len(names) == 1 else tuple(map(row.get, names)) for row in rows]

    return column
