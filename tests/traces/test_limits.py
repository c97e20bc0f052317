import gzip
import json
import random
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from threatmodel.core.errors import InputError
from threatmodel.traces.limits import MAX_FIELDS, MAX_NESTING, MAX_SKIPPED, MAX_VALUES
from threatmodel.traces.read import read_traces

CALL = b'{"session": "s", "tool": "t"}\n'
CAPPED = """
import resource, sys
from threatmodel.traces.read import read_traces
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
try:
    read_traces(sys.argv[1])
except ValueError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("start", "unit", "megabytes", "limit"),
    [
        (CALL, CALL, 2000, "unpacks to more than the limit"),
        (CALL, b"a", 200, "line is longer than the limit"),
        (b"[\n", b" " * 999 + b"{},\n", 200, "document is longer than the limit"),
    ],
    ids=["unpacked size", "line", "document"],
)
def test_oversized_input_is_refused_under_a_cap_on_memory_and_time(
    write, start, unit, megabytes, limit
):
    pytest.importorskip("resource")
    megabyte = gzip.compress(unit * (2**20 // len(unit)))
    # Bytes that do not compress make the file large enough to be allowed 200 MiB.
    noise = gzip.compress(b"\n" + random.Random(0).randbytes(2**21))
    path = write("large.gz", gzip.compress(start) + megabyte * megabytes + noise)
    run = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, check=True)
    assert limit in run.stdout.decode()


def test_a_tiny_parquet_file_of_endless_rows_is_refused(tmp_path):
    rows = pl.select(session=pl.repeat(True, 10**7), tool=pl.repeat(True, 10**7))
    rows.write_parquet(tmp_path / "calls.parquet")
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_traces(tmp_path / "calls.parquet")


@pytest.mark.parametrize("depth", [MAX_NESTING, 100_000])
def test_arguments_nested_too_deeply_cost_only_their_line(read, depth):
    def line(levels):
        return f'{{"session": "s", "tool": "t", "args": {{"a": {"[" * levels}{"]" * levels}}}}}'

    traces = read(line(MAX_NESTING - 1), line(depth))
    assert len(traces) == 1
    assert ["nested deeper" in problem.message for problem in traces.skipped] == [True]


def test_a_file_of_little_but_unreadable_lines_is_refused(write):
    with pytest.raises(InputError, match="more unreadable lines than the limit"):
        read_traces(write("calls.jsonl", CALL + b"7\n" * (MAX_SKIPPED + 1)))


WIDE = b"[" + b"{}," * (MAX_VALUES // 2 + 50_000) + b"{}]"


@pytest.mark.parametrize(
    "content",
    [
        CALL + b'{"session": "s", "tool": "t", "args": {"a": %b}}\n',
        b'[\n{"session": "s", "tool": "t"},\n{"session": "s", "tool": "t",\n"args": %b}]',
        b'{"messages": %b}',
        b'session,tool,args\ns,t,"%b"\n',
    ],
    ids=["line", "document", "messages", "csv"],
)
def test_a_record_of_too_many_values_is_refused(write, content):
    with pytest.raises(InputError, match="limit of 5,000,000 values"):
        read_traces(write("calls", content % WIDE))


def test_a_small_gzip_file_of_many_wide_rows_is_refused(write):
    row = b'{"session": "s", "tool": "t", "args": {"a": [%b{}]}}\n' % (b"{}," * 10_000)
    with pytest.raises(InputError, match="values for a file of its size"):
        read_traces(write("calls.gz", gzip.compress(row * 1000)))


@pytest.mark.parametrize("indent", [None, 1])
def test_a_list_may_hold_more_values_than_one_record(write, monkeypatch, indent):
    monkeypatch.setattr("threatmodel.traces.records.MAX_VALUES", 100)
    monkeypatch.setattr("threatmodel.traces.records._COUNTED_AT_ONCE", 37)
    monkeypatch.setattr("threatmodel.traces.limits.MAX_VALUES", 100)
    calls = [{"session": "s", "tool": f"t{n}", "ok": True, "args": {"a": n}} for n in range(300)]
    traces = read_traces(write("calls.json", json.dumps(calls, indent=indent).encode()))
    assert traces.calls["tool"].to_list() == [each["tool"] for each in calls]
    assert not traces.skipped


def test_too_many_fields_cost_their_line_or_their_table(read, write):
    names = ["session", "tool", *(f"x{number}" for number in range(MAX_FIELDS))]
    (skipped,) = read({"session": "s", "tool": "t"}, dict.fromkeys(names, "s")).skipped
    assert "limit of 1,000 fields" in skipped.message
    with pytest.raises(InputError, match="limit of 1,000 fields"):
        read_traces(write("calls.csv", f"{','.join(names)}\ns,t\n"))


@pytest.mark.parametrize(
    "nest", [lambda texts: texts, lambda t: pa.StructArray.from_arrays([t], "a")]
)
def test_a_parquet_file_that_repeats_a_long_text_is_refused(tmp_path, nest):
    texts = pa.DictionaryArray.from_arrays([0] * 5000, ["a" * 2**19])
    table = pa.table({"session": ["s"] * 5000, "tool": ["t"] * 5000, "args": nest(texts)})
    parquet.write_table(
        table, tmp_path / "calls.parquet", store_schema=False, write_statistics=False
    )
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_traces(tmp_path / "calls.parquet")
