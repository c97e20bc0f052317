import nbformat
import pytest
from nbclient import NotebookClient

from threatmodel.core import progress as module
from threatmodel.core.progress import progress


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")


@pytest.fixture
def slow(monkeypatch):
    monkeypatch.setattr(module, "_QUIET_SECONDS", 0)


def test_long_work_draws_a_bar_on_standard_error(terminal, slow, capsys):
    with progress("Counting", 2000) as advance:
        advance(1500)
        print("data")
    out, err = capsys.readouterr()
    assert out == "data\n"
    assert "Counting" in err
    assert "1,500 of 2,000" in err


def test_quick_work_draws_nothing(terminal, monkeypatch, capsys):
    monkeypatch.setattr(module, "_QUIET_SECONDS", 600)
    with progress("Counting") as advance:
        advance(1)
    assert capsys.readouterr() == ("", "")


def test_a_pipe_gets_no_bar(slow, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    with progress("Counting") as advance:
        advance(1)
    assert capsys.readouterr() == ("", "")


def test_only_the_outermost_work_draws(terminal, slow, capsys):
    with progress("Outer"), progress("Inner") as advance:
        advance(1)
    with progress("Next") as advance:
        advance(1)
    err = capsys.readouterr().err
    assert "Inner" not in err
    assert "Next" in err


def test_an_interrupt_gives_the_cursor_back(terminal, slow, capsys):
    with pytest.raises(KeyboardInterrupt), progress("Counting") as advance:
        advance(1)
        raise KeyboardInterrupt
    assert "\x1b[?25h" in capsys.readouterr().err


def test_a_notebook_gets_the_bar_as_a_widget():
    cell = nbformat.v4.new_code_cell(
        "from threatmodel.core import progress\n"
        "progress._QUIET_SECONDS = 0\n"
        "with progress.progress('Counting', 2) as advance:\n"
        "    advance(1)"
    )
    NotebookClient(nbformat.v4.new_notebook(cells=[cell]), startup_timeout=120).execute()
    assert "application/vnd.jupyter.widget-view+json" in cell.outputs[0]["data"]
    assert all(output.output_type != "stream" for output in cell.outputs)
