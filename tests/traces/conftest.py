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
    """One column of the calls as a list, or several as tuples. `args` are translated."""

    def column(traces, *names):
        rows = traces.calls.with_columns(traces.engine_args, recorded_args="args").to_dicts()
        for row in rows:
            for name in ("args", "recorded_args"):
                row[name] = row[name] and json.loads(row[name])
        return [row[names[0]] if len(names) == 1 else tuple(map(row.get, names)) for row in rows]

    return column
