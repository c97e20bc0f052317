from dataclasses import replace

import pytest

from tests.drawn_paths import call, path, paths
from threatmodel.paths.steps import Step
from threatmodel.widgets.explorer import Explorer


@pytest.fixture
def explorer():
    many = [path(f"shop.mail{n}", f"shop.sink{n:02}") for n in range(13)]
    return Explorer(paths(*many, path("it.logs", "it.servers", ["clerk2", "operator"], "deny")))


def ask(explorer, *action):
    explorer.graph.receive(list(action), explorer.graph.screen["edition"])


def click(explorer, kind):
    boxes = explorer.graph.browsing.page.scene.boxes
    at = next(at for at, box in enumerate(boxes) if box.node.kind == kind)
    ask(explorer, "select", at, boxes[at].paths[0])


@pytest.mark.parametrize(
    ("kind", "count"), [("agent", 13), ("tool", 14), ("source", 1), ("outcome", 1)]
)
def test_a_click_lists_every_path_through_the_box_drawn_or_not(explorer, kind, count):
    click(explorer, kind)
    assert f"{count} of 14 paths" in explorer.graph.screen["table"]["caption"]
    assert explorer.graph.selected.sink == "shop.sink00"
    ask(explorer, "select", None, None)
    assert (len(explorer.listed), explorer.graph.selected) == (14, None)


def test_a_click_on_a_store_lists_the_stores_paths():
    steps = (
        call("read", "buyer", "read_mail", source="buying.mail"),
        call("write", "buyer", "save", sink="buying.notes"),
        Step("feed", sink="buying.notes", feeds="shop.notes"),
        call("read", "clerk", "read_notes", source="shop.notes"),
        path().steps[-1],
    )
    explorer = Explorer(paths(path(), replace(path("buying.mail"), steps=steps)))
    click(explorer, "hop")
    assert [each.source for each in explorer.listed] == ["buying.mail"]


def test_the_table_follows_the_menu_and_each_row_leads_to_its_path(explorer):
    ask(explorer, "open", explorer.graph.menu.index(("One department", "shop")), 0)
    assert len(explorer.listed) == 13
    ask(explorer, "turn_table", 1)
    ask(explorer, "select_row", 2)
    screen = explorer.graph.screen
    assert explorer.graph.selected.sink == "shop.sink12"
    assert screen["stories"][screen["path"]]["id"] == explorer.graph.selected.id
    assert [row["selected"] for row in screen["table"]["rows"]] == [False, False, True]


def test_a_click_on_a_screen_that_was_replaced_selects_nothing(explorer):
    edition = explorer.graph.screen["edition"]
    explorer.search.value = "operator"
    explorer.graph.receive(["select", 0, 0], edition)
    assert explorer.graph.selected is None


@pytest.mark.parametrize("name", ["hand_over", "shop.hand_over", "Servers", "it.logs"])
def test_only_through_takes_a_name_as_the_picture_shows_it(explorer, name):
    explorer.search.value = name
    assert [each.sink for each in explorer.listed] == ["it.servers"]


def test_the_picture_can_be_narrowed_to_a_name_or_to_weak_paths(explorer, said):
    explorer.search.value = "operator"
    assert [each.sink for each in explorer.drawn] == ["it.servers"]
    assert "leave out 13 of 14 paths" in said(explorer.status)
    explorer.search.value = "operater"
    assert "Did you mean 'operator'?" in said(explorer.status)
    explorer.search.value, explorer.only_weak.value = "", True
    assert len(explorer.drawn) == 13
