from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.drawn_paths import call, path, paths
from threatmodel.core.errors import InputError
from threatmodel.paths.picture import lettering
from threatmodel.paths.picture.focus import ROWS, Focus, Menu
from threatmodel.paths.picture.svg import picture_svg


def page_of(*pairs, before=None):
    menu = Menu(paths(*pairs), before=before)
    return menu.view(menu.find()).page(0)


def said(page, kind):
    boxes = (box for box in page.scene.boxes if box.node.kind == kind)
    return [" ".join(line.text for line in box.lines) for box in boxes]


def test_a_path_runs_from_left_to_right_on_one_row():
    boxes = page_of(path(agents=("first", "second"), feeds=["shop.cache"])).scene.boxes
    kinds = "source tool agent hop agent gate feed sink outcome"
    assert [box.node.kind for box in boxes] == kinds.split()
    assert [box.x for box in boxes] == sorted({box.x for box in boxes})
    assert len({box.y for box in boxes}) == 1


def test_the_worst_outcome_is_at_the_top_and_is_told_first():
    page = page_of(
        path(sink="shop.asked", gate="ask", severity="critical"),
        path(sink="shop.mild", severity="low"),
        path(sink="shop.grave", severity="critical", outcome="Ruin"),
    )
    assert said(page, "sink") == ["shop grave", "shop mild", "shop asked"]
    assert page.stories[0].sentence.startswith("Ruin")


@pytest.mark.parametrize("gate", ["open", "unknown", "ask", "deny"])
def test_a_gate_is_spelled_out_and_says_when_it_is_still_open_today(gate):
    (words,) = said(page_of(path(gate=gate)), "gate")
    assert gate.upper() in words
    assert ("open today" in words) == (gate in ("ask", "deny"))


def test_a_very_long_chain_is_drawn_as_its_ends_and_a_count():
    page = page_of(path(agents=[f"a{n}" for n in range(40)]))
    assert said(page, "agent") == ["agent a0", "agent a39"]
    assert said(page, "hop") == ["via hand_over then 38 agents"]


def test_an_agents_own_sub_agent_has_its_own_box():
    handed = path(agents=("clerk", "clerk"))
    assert said(page_of(handed), "agent") == ["agent clerk", "a sub-agent of clerk"]
    read, _, write = handed.steps
    reported = replace(handed, steps=(read, call("report", "clerk", "task", child="clerk"), write))
    assert said(page_of(reported), "agent") == ["a sub-agent of clerk", "agent clerk"]


def test_a_call_that_only_starts_the_reader_is_not_drawn_as_carrying_the_text():
    start = call("delegate", "boss", "task", "deny", child="clerk")
    page = page_of(replace(path(), gate="deny", steps=(start, *path().steps)))
    assert (said(page, "tool"), said(page, "agent")) == (["read_mail"], ["agent clerk"])
    assert "earlier, at task" in said(page, "gate")[0]


@pytest.mark.parametrize("repeats", [3, 100])
def test_long_names_keep_their_ends(repeats):
    ends = ("emea", "apac")
    page = page_of(*(path(f"shop.{'supplier_mail_' * repeats}{end}") for end in ends))
    assert {words[-4:] for words in said(page, "source")} == set(ends)


def test_a_large_company_shows_its_worst_and_counts_the_rest():
    page = page_of(
        *(path(f"d{n}.mail", f"d{n}.sink", gate="open" if n < 100 else "deny") for n in range(500))
    )
    assert len(page.paths) == ROWS
    assert "Outcomes 1 to 7 of 500" in page.note
    assert "493 more paths, 93 open" in page.note


def test_an_outcome_or_a_department_can_be_put_in_focus():
    menu = Menu(paths(path(), path("hr.cvs"), path("it.logs", "it.servers")))
    page = menu.view(menu.find("shop.payments")).page(0)
    assert said(page, "source") == ["hr cvs", "shop mail"]
    assert said(menu.view(menu.find(department="it")).page(0), "sink") == ["it servers"]
    with pytest.raises(InputError, match=r"Did you mean 'it\.servers'"):
        menu.find("it.server")


def test_what_changed_holds_every_change_with_its_before_and_after():
    same = path(sink="shop.same")
    before = paths(same, path("a.shut"), path("a.opened", gate="deny"), path("a.gone"))
    after = (same, path("a.shut", gate="ask"), path("a.opened"), path("a.new"))
    page = page_of(*after, before=before)
    assert page.note.startswith("4 paths changed: 1 weaker, 1 new, 1 stronger and 1 gone.")
    assert said(page, "gate") == [
        "▲ OPEN pay was ■ DENY",
        "▲ OPEN pay a new path",
        "● ASK pay was ▲ OPEN open today",
        "GONE pay was ▲ OPEN",
    ]
    assert "rule deny-pay denies it" in dict(page.stories[0].facts)["Before"]
    earlier = Menu(paths(*after), before=before).view(Focus("before")).page(0)
    assert [each.gate for each in earlier.paths] == ["deny", "open", "open"]


def test_a_closed_path_says_that_its_outcome_has_others_still_open():
    page = page_of(path(gate="deny"), path("hr.cvs"), before=paths(path(), path("hr.cvs")))
    assert said(page, "source") == ["shop mail"]
    assert said(page, "outcome")[0].endswith("+ 1 more path, 1 open")


def test_an_edit_that_changes_no_gate_says_so():
    assert page_of(path(), before=paths(path())).note.startswith("No path's gate has changed.")


def test_no_paths_is_said_in_words():
    assert "Nothing that is listed leads" in picture_svg(paths())


def test_the_witness_and_rule_are_told():
    (story,) = page_of(path(witness={"to": "a@stranger.example"})).stories
    assert dict(story.facts)["Gets through"] == 'pay {"to": "a@stranger.example"}'
    assert "deny-pay" in dict(page_of(path(gate="deny")).stories[0].facts)["Rule"]


def test_the_svg_is_well_formed_and_keeps_markup_as_text():
    svg = ElementTree.fromstring(picture_svg(paths(path(outcome="<b>&\x07 </text>"))))
    assert "<b>&\\x07 </text>" in [text.text for text in svg.iterfind(".//{*}text")]


@given(st.text(max_size=80), st.integers(60, 250))
def test_wrapped_text_fits_its_box(text, room):
    lines = lettering.wrap(lettering.plain(text), room, 15, 2)
    assert len(lines) <= 2
    assert all(lettering.width(line, 15) <= room + 1e-6 for line in lines)


ROUTES = st.tuples(
    st.lists(st.sampled_from("abcdef"), min_size=1, max_size=4, unique=True),
    st.sampled_from(["open", "unknown", "ask", "deny"]),
)


@settings(max_examples=40)
@given(st.dictionaries(st.tuples(st.integers(0, 5), st.integers(0, 11)), ROUTES, min_size=1))
def test_each_path_is_drawn_once_and_every_line_that_can_be_followed_is_a_path(routes):
    result = paths(*(path(f"d.s{a}", f"d.k{b}", *route) for (a, b), route in routes.items()))
    view, followed = Menu(result).view(Focus("all")), []
    for number in range(len(view.pages)):
        scene = view.page(number).scene
        for a, b in combinations(scene.boxes, 2):
            assert a.x != b.x or a.y + a.height < b.y or b.y + b.height < a.y
        for source in (box for box in scene.boxes if box.node.kind == "source"):
            box, gates = source, set()
            while box.node.kind != "sink":
                gates.add(box.gate)
                box = box.following
            assert (box.following.y, box.following.node.place) == (box.y, box.node.place)
            followed.append((source.node.place.name, box.node.place.name, *gates))
        for box in scene.boxes:
            beside = [each for each in scene.boxes if each.y == box.y and each.x > box.x]
            assert beside[:1] in ([], [box.following])
    assert sorted(followed) == sorted((each.source, each.sink, each.gate) for each in result)
