import csv
import io
import random

import pytest

from threatmodel.traces import source, tables
from threatmodel.traces.notes import Notes
from threatmodel.traces.tidy_csv import tidy_columns

HEADER = ["session", "tool", "args"]
CELLS = ["s", "é", "", '""', '"a,""b"""', "a b ", "x^", "\ufeff", "#", "\0", "NA", '" "', "\t"]
UNTIDY = [" a", 'a"b', '"a"b', '"a\nb"', '"a', "a\rb", "a,b", "\udcff", "\n", "session"]


def test_tidy_lines_are_read_as_the_csv_module_reads_them():
    chance, read = random.Random(1), 0
    for _ in range(400):
        separator = chance.choice(",;\t|")
        rows = [chance.choices(CELLS * 5 + UNTIDY, k=3) for _ in range(2)]
        text = "".join(separator.join(row) + chance.choice(["\n", "\r\n"]) for row in rows)
        if columns := tidy_columns(text, HEADER, separator):
            lines = io.StringIO(text, newline="")
            plain = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            assert list(map(list, zip(*columns, strict=True))) == list(plain), text
            read += 1
    assert read > 50


@pytest.mark.parametrize("odd", [*UNTIDY, "session,tool,args\ns", ",,\ns"])
def test_rows_and_their_lines_do_not_depend_on_where_blocks_end(odd, tmp_path, monkeypatch):
    rows = [f'{odd if number % 17 == 9 else number},read,"{{}}"\n' for number in range(40)]
    path = tmp_path / "calls.csv"
    path.write_bytes("".join(["session,tool,args\n", *rows]).encode(errors="surrogateescape"))

    def read():
        file = source.Source(path, Notes())
        found = [row for t in tables.tables(file) for row in zip(t.lines, *t.columns, strict=True)]
        return found, file.notes.skipped

    in_one_block = read()
    monkeypatch.setattr(source, "_BLOCK", 30)
    monkeypatch.setattr(tables, "_TIDY_AT_ONCE", 60)
    assert read() == in_one_block
