import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatmodel.core.bundled import bundled
from threatmodel.core.errors import InputError
from threatmodel.workspace.departments import questions, schema
from threatmodel.workspace.departments.comments import comments_of
from threatmodel.workspace.departments.department_file import department_of, read_department_file
from threatmodel.workspace.departments.saving import convert, department_bytes, save_department
from threatmodel.workspace.departments.workbook.layout import SETTING_KINDS
from threatmodel.workspace.departments.yaml_writer import plain


def notes(file):
    return [comment.text.rstrip() for comment in comments_of(file.document)]


def there_and_back(path, folder):
    convert(path, folder / "there.xlsx")
    convert(folder / "there.xlsx", folder / "back.yaml")
    return [read_department_file(folder / name) for name in ("there.xlsx", "back.yaml")]


def test_nothing_is_lost_in_either_direction(every_key, tmp_path):
    for copy in there_and_back(tmp_path / "finance.yaml", tmp_path):
        assert copy.problems == ()
        assert copy.written == every_key.written
        assert sorted(notes(copy)) == sorted(notes(every_key))
    text = (tmp_path / "back.yaml").read_text(encoding="utf-8")
    assert text.startswith("# Finance: every key")
    assert "outcome: '#N/A'  # beside" in text


@pytest.mark.parametrize(
    "path", sorted(bundled("department_templates").glob("*.yaml")), ids=lambda path: path.stem
)
def test_each_template_survives_as_a_workbook(path, tmp_path):
    original = read_department_file(path)
    for copy in there_and_back(path, tmp_path):
        assert copy.written == original.written
        assert sorted(notes(copy)) == sorted(notes(original))


def test_the_workbook_has_a_place_for_every_key():
    def keys(columns):
        return {column.key for column in columns} - {"name"}

    settings = {name.partition(".")[0] for name in SETTING_KINDS}
    sections = {"sources", "sinks", "tools", "agents"}
    assert (
        set(schema.Department.model_fields) - {"version"}
        <= keys(questions.DEPARTMENT) | settings | sections
    )
    assert set(schema.Agent.model_fields) == keys(questions.AGENTS) | settings
    assert set(schema.Tool.model_fields) <= keys(questions.TOOLS)
    assert set(schema.Source.model_fields) == keys(questions.SOURCES) | {"unbound"}
    assert set(schema.Sink.model_fields) == keys(questions.SINKS) | {"unbound"}
    groups = {
        "control": schema.Control,
        "sandbox": schema.Sandbox,
        "thresholds": schema.Thresholds,
        "in_traces": schema.TraceNames,
    }
    inner = {f"{group}.{key}" for group, model in groups.items() for key in model.model_fields}
    assert inner == {name for name in SETTING_KINDS if "." in name}


AWKWARD = ["none", "null", "~", "-", "=1", "[a]", "a, b", "1e3", "\x85", "“", "_x000A_", "😀", "?"]
TEXT = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), min_size=1, max_size=3).map("".join)
NAME = TEXT.map(str.strip).filter(bool)


@settings(max_examples=20)
@given(NAME, TEXT)
def test_any_text_survives_in_both_formats(tmp_path, name, text):
    department = department_of(
        {
            "sources": {name: {"description": text}},
            "sinks": {name: {"outcome": text, "feeds": [name]}},
            "tools": {
                name: {
                    "reads": [name],
                    "writes": [{"sink": name, "when": {name: [text]}}],
                    "input_schema": {"const": text},
                }
            },
            "agents": {name: {"tools": [name], "taint_sources": [name, "b"]}},
        }
    )
    for path in (tmp_path / "d.yaml", tmp_path / "d.xlsx"):
        copy = read_department_file(path, department_bytes(department, path))
        assert (copy.problems, copy.written) == ((), department)


def test_a_schema_longer_than_a_cell_is_kept(tmp_path):
    department = department_of({"tools": {"t": {"input_schema": {"title": "a b " * 20_000}}}})
    save_department(department, tmp_path / "d.xlsx")
    assert read_department_file(tmp_path / "d.xlsx").written == department


def test_other_text_longer_than_a_cell_is_refused_and_not_cut(tmp_path):
    with pytest.raises(InputError, match="longer than the 32,767 characters"):
        save_department(department_of({"description": "x" * 40_000}), tmp_path / "d.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_saving_an_edit_keeps_the_comments(every_key, tmp_path):
    data = plain(every_key.written)
    del data["sinks"]["payments"]
    data["sources"]["mail"] = {"written_by": "partner"}
    save_department(department_of(data), tmp_path / "finance.yaml", overwrite=True)
    saved = read_department_file(tmp_path / "finance.yaml")
    assert saved.written.sources["mail"].written_by == "partner"
    assert sorted(notes(saved)) == sorted(notes(every_key))


def test_convert_overwrites_only_when_asked(every_key, cli, write):
    target = write("out.xlsx", "precious")
    refused = cli("convert", "finance.yaml", "out.xlsx")
    assert (refused.code, target.read_bytes()) == (2, b"precious")
    assert "--force" in refused.err
    run = cli("convert", "finance.yaml", "out.xlsx", "--force", "--format", "json")
    assert run.json == {"department": "finance", "file": "out.xlsx"}
    assert read_department_file(target).written == every_key.written


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("bad.yaml", "out.xlsx", "bad.yaml:1: 'sinkz' is not a known key"),
        ("absent.yaml", "out.xlsx", "cannot be read"),
        ("finance.yaml", "out.csv", "ends in .yaml, .yml or .xlsx"),
    ],
)
def test_convert_writes_nothing_from_bad_input(every_key, cli, write, source, target, message):
    folder = write("bad.yaml", "sinkz: {}").parent
    run = cli("convert", source, target)
    assert run.code == 2
    assert message in run.err
    assert not (folder / target).exists()
