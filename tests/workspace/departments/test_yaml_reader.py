import pytest

from threatmodel.core.errors import InputError
from threatmodel.workspace.departments.yaml_reader import MAX_BYTES, parse_yaml, read_yaml


def test_values_stay_as_they_were_typed():
    document = parse_yaml("a: [off, NO, 1.10, 010, 2027-02-31]\nno: ~\n", "f.yaml")
    assert document.data == {"a": ["off", "NO", "1.10", "010", "2027-02-31"], "no": None}


def test_each_value_knows_its_line():
    document = parse_yaml("# title\na:\n  b:\n    - x\n    - y\n", "f.yaml")
    assert str(document.locate("a", "b", 1)) == "f.yaml:5"
    assert str(document.locate("a", "b", 7, "absent")) == "f.yaml:3"


def test_a_repeated_key_names_both_lines():
    (problem,) = parse_yaml("a:\n  b: 1\n  b: 2\n", "f.yaml").problems
    assert str(problem) == "f.yaml:3: 'b' is repeated: it is already on line 2."


def test_aliases_and_merges_are_read():
    document = parse_yaml("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}\nc: *base\n", "f.yaml")
    assert document.data["b"] == {"x": "1", "y": "3"}
    assert document.data["c"] == document.data["a"]
    assert not document.problems


def test_a_glob_that_yaml_takes_for_a_tag_is_not_dropped():
    (problem,) = parse_yaml("a: !secret x\n", "f.yaml").problems
    assert "'!secret' is read as a YAML tag" in problem.message


def doubling(levels, width, depth=1):
    lines = ["k0: &k0 [x]"]
    for n in range(1, levels):
        items = ", ".join([f"*k{n - 1}"] * width)
        lines.append(f"k{n}: &k{n} {'[' * depth}{items}{']' * depth}")
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:\n\tb: 1\n", "f.yaml:2: .*spaces, not tabs"),
        ("a:\n\xa0\xa0b: 1\n", "f.yaml:2: .*non-breaking space"),
        ("a:\xa0x\nb: 1\n", "non-breaking space"),
        ("```yaml\na: 1\n```", "Markdown fence"),
        ("a: 1\nb: *.example\n", "f.yaml:2: .*Put quotes"),
        ("a: 1\noutcome: Worst: money is lost\n", "f.yaml:2: .*Put quotes"),
        ("a: 1\nb: \x07\n", "f.yaml:2: .*character that YAML forbids"),
        ("a: 1\n---\nb: 2\n", "f.yaml:2: .*another document"),
        ("[" * 100, "nested more than 64"),
        ("- " * 100_000, "nested more than 64"),
        ("a: &a [*a]", "nested more than 64"),
        (doubling(40, 1, depth=30), "nested more than 64"),
        (doubling(12, 9), "aliases that stand for more than"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_unreadable_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_yaml(text, "f.yaml")


def test_a_file_past_the_size_limit_is_refused(write):
    with pytest.raises(InputError, match="larger than the limit"):
        read_yaml(write("big.yaml", b"#" * (MAX_BYTES + 1)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(write, encoding):
    document = read_yaml(write("f.yaml", "a:\r\n  b: Zoë\r\n".encode(encoding)))
    assert document.data == {"a": {"b": "Zoë"}}
    assert document.locate("a", "b").line == 2
