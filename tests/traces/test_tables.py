import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from threatmodel.core.errors import InputError
from threatmodel.traces.read import read_traces

CALLS = [
    {"session": 1, "tool": "webfetch", "args": {"url": "é,;\n"}, "ok": False, "turn": 1},
    {"session": 1, "tool": "bash", "args": None, "ok": None, "turn": None},
    {"session": 2, "tool": "pay", "args": {"amount": 5.0}, "ok": True, "turn": 1},
]
CALLS = [{**call, "time": "2027-01-31T09:30:00Z"} for call in CALLS]
AS_TEXT = [{**call, "args": call["args"] and json.dumps(call["args"])} for call in CALLS]


def as_csv(separator=",", rows=AS_TEXT):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_parquet(frame):
    data = io.BytesIO()
    frame.write_parquet(data)
    return data.getvalue()


def meaning(traces):
    assert traces.skipped == ()
    calls = traces.calls.drop("file", "line").to_dicts()
    return [{**call, "args": str(call["args"] and json.loads(call["args"]))} for call in calls]


FILES = {
    "commas": as_csv().encode(),
    "semicolons and a mark": as_csv(";").encode("utf-8-sig"),
    "tabs in UTF-16": as_csv("\t").encode("utf-16"),
    "a title and empty rows": f"Calls in January\r\n\r\n{as_csv()},,,,,\r\n".encode(),
    "Excel's hint": f"sep=;\n{as_csv(';')}".encode(),
    "other case": as_csv()
    .replace("session,tool", "Session ID, Tool")
    .replace("True", "TRUE")
    .encode(),
    "pandas, with its index and printed dicts": pd.DataFrame(CALLS).to_csv().encode(),
    "gzip": gzip.compress(as_csv().encode()),
    "Parquet": as_parquet(pl.DataFrame(AS_TEXT)),
    "Parquet in gzip": gzip.compress(as_parquet(pl.DataFrame(AS_TEXT))),
    "Parquet with structs and times": as_parquet(
        pl.DataFrame(CALLS).with_columns(
            pl.col("time").str.to_datetime(time_unit="ns", time_zone="UTC")
        )
    ),
}
FRAMES = {
    "pandas": pd.DataFrame(CALLS),
    "pandas with times": pd.DataFrame(CALLS).astype({"time": "datetime64[ns, UTC]"}),
    "pandas with an index": pd.DataFrame(AS_TEXT).convert_dtypes().set_index("session"),
    "polars": pl.DataFrame(AS_TEXT),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_table_means_the_same_as_json_lines(write, read, kind):
    assert meaning(read_traces(write("calls", FILES[kind]))) == meaning(read(*CALLS))


@pytest.mark.parametrize("kind", FRAMES)
def test_so_does_a_data_frame(read, kind):
    assert meaning(read_traces(FRAMES[kind])) == meaning(read(*CALLS))


def test_a_table_of_calls_can_be_read_again(read):
    traces = read({"session": "s", "tool": "Bash", "engine_tool": "bash", "args_cut": True})
    assert meaning(read_traces(traces.calls)) == meaning(traces)
    assert meaning(read_traces(traces.calls.to_pandas())) == meaning(traces)


def test_numpy_values_in_arguments_become_plain(column):
    frame = pd.DataFrame(
        [{"session": "s", "tool": "t", "args": {"n": np.int64(5), "v": np.ones(1)}}]
    )
    assert column(read_traces(frame), "args") == [{"n": 5, "v": [1.0]}]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b"s,t,{'a': 1, 'b': 2},true\n", "more cells than the header"),
        (b"s,t,,maybe\n", "neither true nor false"),
        (b"s,caf\xe9,,\n", "not UTF-8"),
        (b's,t,"{""a', "not valid CSV"),
        (b"s,webf", "cut off"),
    ],
)
def test_a_bad_row_is_skipped_with_its_line(write, row, reason):
    traces = read_traces(write("calls.csv", b'session,tool,args,ok\ns,t,"{\n}",\ns,t\n' + row))
    assert len(traces) == 2
    assert [(p.location.line, reason in p.message) for p in traces.skipped] == [(5, True)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"session,tool,lable\ns,t,attack\n", "Did you mean 'label'"),
        (b"sesion,tool,args\ns,t,{}\n", "Did you mean 'session'"),
        (b"session,tool\n", "no rows"),
        (b"name,price\nx,1\n", "is not a trace"),
        (b"| session | tool |\n|---|---|\n", "is not a trace"),
        (FILES["Parquet"][:-20], "damaged Parquet"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_table_is_refused_with_its_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_traces(write("calls.csv", content))


def test_what_is_neither_a_path_nor_a_frame_is_refused():
    with pytest.raises(InputError, match="not a dict"):
        read_traces(CALLS)


def test_every_row_that_a_stray_quote_swallows_is_counted(write):
    traces = read_traces(write("t.csv", 'session,tool,args\ns,a,{}\ns,b,"{\ns,c,{}\ns,d,{}\n'))
    assert [each.location.line for each in traces.skipped] == [3, 4, 5]


def test_a_windows_1252_file_loses_only_the_rows_that_are_not_utf8(write, column):
    text = "session;tool;Größe\r\ns;a;1\r\ns;b;groß\r\ns;c;2\r\n"
    traces = read_traces(write("t.csv", text.encode("cp1252")))
    assert column(traces, "tool", "copied") == [("a", False), ("b", True), ("c", False)]
    assert [str(each).split("t.csv")[1][:17] for each in traces.skipped] == [":3: is not UTF-8 "]
