import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from threatmodel.core import locks
from threatmodel.core.errors import InputError
from threatmodel.core.files import read_text, replace_file, save
from threatmodel.core.locks import locked


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_read_as_editors_and_powershell_save_it(write, encoding):
    assert read_text(write("a.txt", "naïve\r\n".encode(encoding))) == "naïve\r\n"


def test_text_in_another_encoding_is_refused_with_its_line(write):
    with pytest.raises(InputError, match=r"a\.txt:2: is not UTF-8"):
        read_text(write("a.txt", "a\nnaïve".encode("cp1252")))


def test_a_file_past_the_limit_is_refused(write):
    with pytest.raises(InputError, match="limit of 3 bytes"):
        read_text(write("a.txt", "four"), limit=3)


def test_a_file_is_replaced_only_when_asked_and_keeps_its_permissions(write):
    path = write("a.txt", "old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    with pytest.raises(InputError, match="already exists"):
        save(path, "new")
    assert path.read_bytes() == b"old"
    save(path, "new", overwrite=True)
    assert (path.read_bytes(), path.stat().st_mode) == (b"new", mode)


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(write, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path = write("a.txt", "old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(path, "new", overwrite=True)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_of_many_who_create_one_file_only_one_succeeds(tmp_path):
    path, start = tmp_path / "new.txt", threading.Barrier(8)

    def wins(text):
        start.wait()
        try:
            save(path, text)
        except InputError:
            return None
        return text

    with ThreadPoolExecutor(8) as pool:
        winners = [text for text in pool.map(wins, "abcdefgh") if text]
    assert winners == [path.read_text(encoding="utf-8")]


def test_no_change_made_under_the_lock_is_lost(write, tmp_path):
    path = write("tally.txt", "")

    def add(_):
        with locked(path):
            replace_file(path, path.read_bytes() + b"x")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(40)))
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"x" * 40, [path])


def test_another_process_holds_the_lock_only_while_it_lives(tmp_path, monkeypatch):
    path = tmp_path / "a.txt"
    program = (
        "import pathlib, sys; from threatmodel.core.locks import locked\n"
        "with locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    monkeypatch.setattr(locks, "WAIT_SECONDS", 0)
    with subprocess.Popen([sys.executable, "-c", program, path], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="another program is saving"):
            save(path, "new")
        holder.kill()
    save(path, "new")
    assert list(tmp_path.iterdir()) == [path]
