import psutil
import pytest

from threatmodel.policy.shell import parse, workers
from threatmodel.policy.shell.parse import TooComplex, parse_commands

SHAPES = ["ls {} | sh", "echo '{}", "echo $(cat {}) \ud800", "echo ${{{}", " "]
TEXTS = [shape.format(number) for number in range(11) for shape in SHAPES]


@pytest.fixture(autouse=True)
def small_shares(monkeypatch):
    monkeypatch.setattr(workers, "_BATCH", 4)
    monkeypatch.setattr(workers, "_WORTH_A_PROCESS", 10)
    monkeypatch.setattr(workers, "_cores", lambda: 4)


def comparable(parses):
    return [each.args if isinstance(each, TooComplex) else each for each in parses]


def own_workers():
    children = psutil.Process().children()
    return [each for each in children if workers._PROGRAM in each.cmdline()]


def test_workers_give_the_same_parses_in_order_and_then_end(monkeypatch, tmp_path):
    (tmp_path / "bashlex.py").write_text("raise SystemExit", encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers.sys, "path", [each for each in workers.sys.path if each])
    expected = comparable(parse_commands(TEXTS))
    monkeypatch.setattr(workers, "_take_over", lambda *_: False)
    monkeypatch.setattr(parse, "parse_command", lambda text: pytest.fail("parsed here"))
    with workers.parsing(parse_commands, TEXTS, len(TEXTS)) as parses:
        started = own_workers()
        assert comparable(parses) == expected
    assert len(started) == 3
    assert not any(each.is_running() for each in started)


def test_the_share_of_a_worker_that_dies_is_parsed_all_the_same():
    with workers.parsing(parse_commands, TEXTS, len(TEXTS)) as parses:
        first = next(parses)
        own_workers()[0].kill()
        assert comparable([first, *parses]) == comparable(parse_commands(TEXTS))
