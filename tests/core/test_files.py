import pytest

from threatmodel.core.errors import InputError
from threatmodel.core.files import read_text, save, saving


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


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(write, tmp_path):
    path = write("a.txt", "old")
    with pytest.raises(KeyboardInterrupt), saving(path, overwrite=True) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
