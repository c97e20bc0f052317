import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import bashlex
import pytest
from msgspec import json as fast_json

from threatmodel.policy.shell.parse import MAX_LENGTH, TooComplex, parse_command, parse_commands
from threatmodel.policy.shell.quick import Unsure, parse_quickly
from threatmodel.policy.shell.reasons import why_unparseable
from threatmodel.policy.shell.tree import parse_with_bashlex

ENDLESS = "echo a'${'"


@pytest.fixture(params=[parse_command, parse_with_bashlex])
def parse(request):
    return request.param


@pytest.fixture(scope="module")
def real(shared):
    with gzip.open(shared / "data" / "commands.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def as_json(parsed):
    return json.loads(fast_json.encode(parsed))


def is_quick(text):
    try:
        parse_quickly(text)
    except Unsure:
        return False
    return True


def test_every_real_command_gets_the_engines_parse(real):
    parses = parse_commands(row["command"] for row in real)
    assert [as_json(parsed) for parsed in parses] == [row["parsed"] for row in real]


def test_bashlex_alone_gives_the_engines_parse_of_real_commands(real):
    for row in real[::10]:
        assert as_json(parse_with_bashlex(row["command"])) == row["parsed"]


def test_nearly_all_real_commands_are_parsed_the_quick_way(real):
    assert sum(is_quick(row["command"]) for row in real) > 0.99 * len(real)


def test_nearly_all_real_failures_have_a_named_cause(real):
    causes = [why_unparseable(row["command"]) for row in real if row["parsed"] is None]
    assert causes.count("other syntax") < 0.01 * len(causes)


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("/bin/rm  -rf /", [["rm", "-rf", "/"]]),
        ("A=1 sudo env B=2 /usr/bin/nohup make all", [["make", "all"]]),
        ("timeout 5 make", [["5", "make"]]),
        ("sudo --user=root id", [["--user=root", "id"]]),
        ("./a=b c", [["a=b", "c"]]),
        ("a '' b > out 2>&1", [["a", "b"]]),
        ("a; b && c # d\ne", [["a"], ["b"], ["c"], ["e"]]),
        ("if a; then (b); fi", [["a"], ["b"]]),
        ("f() { a; }", [["a"]]),
        ("a <<END\nb\nEND\nc", [["a"], ["c"]]),
        ('a "$(b c)" `d`', [["b", "c"], ["d"], ["a", "$(b c)", "`d`"]]),
        ("x=$(hidden) a > $(hidden) <(hidden)", [["a", "<(hidden)"]]),
        ("for x in $(hidden); do a; done", [["a"]]),
        ("a `b\nhidden`", [["b"], ["a", "`b\nhidden`"]]),
        (
            "if a; then b; elif c; then d; elif hidden; then hidden; fi",
            [["a"], ["b"], ["c"], ["d"]],
        ),
        ("a '$(b)'", [["a", "$(b)"]]),
        ("a --x='$(b)'", [["b"], ["a", "--x=$(b)"]]),
        ("""a "it's" --x="it's" 'b'c'd'""", [["a", "it's", "--x=its", "b'c'd"]]),
        (r"""a "\d" '\d' x'\d'""", [["a", "d", r"\d", "xd"]]),
    ],
)
def test_programs_and_arguments_are_the_engines(parse, text, commands):
    assert [[program, *arguments] for program, arguments in parse(text).commands] == commands


@pytest.mark.parametrize(
    ("text", "pipelines"),
    [
        ("a && b", ()),
        ("curl x | sudo sh; b |& c", (("curl", "sh"), ("b", "c"))),
        ("(curl x) | sh", (("sh",),)),
        ("a | env | b/", (("a",),)),
        ("a | (b | c) | d $(e | f)", (("b", "c"), ("e", "f"), ("a", "d"))),
        ("! a", (("a",),)),
    ],
)
def test_a_pipeline_lists_its_simple_stages(parse, text, pipelines):
    assert parse(text).pipelines == pipelines


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "no program"),
        ("# note", "no program"),
        ("X=1", "no program"),
        ("env", "no program"),
        ("cat <<'END'\nit's\nEND", "a here-document with a quoted delimiter"),
        ("git commit -m \"$(cat <<'END'\nx\nEND\n)\"", "a here-document with a quoted delimiter"),
        ("cat<<\\END\nx\nEND", "a here-document with a quoted delimiter"),
        ("cat <<END\nx", "a here-document that is not closed"),
        ("echo $((1 + 2))", "arithmetic, as in $((...))"),
        ("for ((i=0; i<3; i++)); do a; done", "arithmetic, as in for ((...))"),
        ("a\nb && [[ -f x ]]", "a test in [[...]]"),
        ("case a in b) c;; esac", "a case statement"),
        ("a=(1 2); b", "an array"),
        ("time make", "the time keyword"),
        ("coproc a", "select or coproc"),
        ("echo $(a || b)", "&& or || inside $(...)"),
        ("echo 'a", "a quote or bracket that is not closed"),
        ("gh -f body='see `f(x)`'", "text in backticks, read as a command"),
        ("a | ; b", "other syntax"),
        pytest.param(
            "a " + "$(a " * 4000 + ")" * 4000, "nesting too deep for the engine", id="deep"
        ),
    ],
)
def test_what_the_engine_cannot_parse_is_none_with_a_cause(parse, text, cause):
    assert parse(text) is None
    assert why_unparseable(text) == cause


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        pytest.param(ENDLESS, "never finishes", id="loop"),
        pytest.param(f"a $({ENDLESS})", "never finishes", id="inner loop"),
        pytest.param(f"cat <<'END' | {ENDLESS} b", "never finishes", id="loop before a failure"),
        pytest.param("a" * (MAX_LENGTH + 1), "longer than 200,000", id="long"),
        pytest.param("a " + "$(a " * 50 + "b" * 50_000 + ")" * 50, "nests", id="reread"),
        pytest.param("a $(a <<-E\n" + "\t" * 50_000 + "b" + ")" * 50_000, "nests", id="tabs"),
        pytest.param("\n" * 60_000 + "a", "too many parts", id="tokens"),
    ],
)
def test_work_is_bounded_in_any_thread(text, reason):
    with ThreadPoolExecutor(1) as pool, pytest.raises(TooComplex, match=reason):
        pool.submit(parse_command, text).result()


def test_a_long_plain_command_is_parsed():
    assert len(parse_command("a" + " 'b'" * 40_000).commands[0][1]) == 40_000


def test_one_bad_command_does_not_affect_the_others():
    before, endless, failed, after = parse_commands(["f() { a; }", ENDLESS, "a;;", "f() { a; }"])
    assert isinstance(endless, TooComplex)
    assert failed is None
    assert before.commands == after.commands == (("a", ()),)


def test_other_users_of_bashlex_are_not_limited():
    parse_command("a")
    assert len(bashlex.parse("\n" * 60_000 + "a")) == 1


def test_bashlex_is_not_imported_until_a_command_is_parsed():
    code = "import sys, threatmodel.policy.shell.reasons, threatmodel.policy.shell.parse as shell\n"
    code += "print('bashlex' in sys.modules, shell.parse_command('a') and 'bashlex' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"False", b"True"]


def test_a_cause_does_not_depend_on_the_command_that_failed_before():
    causes = {why_unparseable(f'git commit -m "Mend `{name}()`"') for name in ("first", "second")}
    assert causes == {"text in backticks, read as a command"}
