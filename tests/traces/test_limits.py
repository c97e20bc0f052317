import gzip
import subprocess
import sys

import polars as pl
import pytest

from threatmodel.core.errors import InputError
from threatmodel.traces.limits import MAX_NESTING, MAX_SKIPPED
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
    path = write("large.gz", gzip.compress(start) + megabyte * megabytes)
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
