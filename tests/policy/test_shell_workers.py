import operator
import os
import threading
import time

import psutil
import pytest

from threatmodel.policy.shell import parse, workers
from threatmodel.policy.shell.parse import TooComplex, parse_commands
from threatmodel.traces.readers import start_readers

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


def answers_of_workers(job, items):
    with workers.in_processes(job, items, 2) as answers:
        return list(answers)


def test_a_kept_worker_does_one_job_after_another_and_ends_with_the_block(monkeypatch):
    monkeypatch.setattr(workers, "_take_over", lambda *_: False)
    with workers.workers_kept():
        workers.start_early("json", 2)
        (early,) = own_workers()
        assert answers_of_workers(abs, [-1, -2]) == [1, 2]
        assert answers_of_workers(operator.call, [os.getpid]) == [early.pid]
        assert own_workers() == [early]
    assert not early.is_running()


def test_an_answer_that_nobody_waited_for_is_not_given_to_the_next_job(monkeypatch):
    monkeypatch.setattr(workers, "_take_over", lambda *_: False)
    with workers.workers_kept():
        with workers.in_processes(time.sleep, [0, 0.2, 0.2], 2) as answers:
            next(answers)
        assert answers_of_workers(abs, [-1, -2]) == [1, 2]
        own_workers()[0].kill()
        assert answers_of_workers(abs, [-3]) == [3]
    assert not own_workers()


@pytest.mark.parametrize(("megabytes", "started"), [(60, 0), (100, 1), (900, 3)])
def test_readers_start_early_for_large_files_only(tmp_path, megabytes, started):
    with (tmp_path / "a.jsonl").open("wb") as file:
        file.truncate(megabytes * 1024 * 1024)
    start_readers([str(tmp_path)])
    assert not own_workers(), "nothing would end them"
    with workers.workers_kept():
        start_readers(["absent", str(tmp_path), "\0"])
        assert len(own_workers()) == started


def test_a_batch_is_packed_by_the_thread_that_may_change_it(monkeypatch):
    class Packer:
        def __reduce__(self):
            return str, (threading.current_thread().name,)

    monkeypatch.setattr(workers, "_take_over", lambda *_: False)
    assert answers_of_workers(str, [Packer()]) == [threading.current_thread().name]
