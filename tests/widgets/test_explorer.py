import pytest

from tests.drawn_paths import path, paths
from threatmodel.widgets.explorer import Explorer


@pytest.fixture
def explorer():
    many = [path(f"shop.mail{n}", f"shop.sink{n}") for n in range(9)]
    return Explorer(paths(*many, path("it.logs", "it.servers", ["clerk2", "operator"], "deny")))


@pytest.mark.parametrize(
    ("kind", "name", "count"),
    [
        ("agent", "clerk", 9),
        ("hop", "operator", 1),
        ("tool", "shop.read_mail", 10),
        ("source", "shop.mail3", 1),
        ("outcome", "it.servers", 1),
    ],
)
def test_a_click_lists_every_path_through_the_box_drawn_or_not(explorer, kind, name, count):
    explorer.graph.selected = {"kind": kind, "name": name}
    assert len(explorer.listed) == count
    assert f"{count} of 10 paths" in explorer.table.value
    explorer.graph.selected = {}
    assert len(explorer.listed) == 10


def test_the_picture_can_be_narrowed_to_a_name_or_to_weak_paths(explorer, said):
    explorer.search.value = "operator"
    assert [each.sink for each in explorer.drawn] == ["it.servers"]
    explorer.search.value = "operater"
    assert "Did you mean 'operator'?" in said(explorer.status)
    explorer.search.value, explorer.only_weak.value = "", True
    assert len(explorer.drawn) == 9


def test_markup_in_a_name_stays_text():
    assert "<img" not in Explorer(paths(path(outcome="<img src=x>"))).table.value
