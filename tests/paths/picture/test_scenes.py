from itertools import combinations
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.drawn_paths import path, paths
from threatmodel.core.errors import InputError
from threatmodel.paths.picture import lettering
from threatmodel.paths.picture.focus import ROWS, first_view, views_of
from threatmodel.paths.picture.svg import picture_svg


def scene_of(*pairs):
    return first_view(paths(*pairs)).pages[0].scene


def said(box):
    return " ".join(line.text for line in box.lines)


def names(scene, kind):
    return [box.name for box in sorted(scene.boxes, key=lambda box: box.y) if box.kind == kind]


def test_a_path_runs_from_left_to_right():
    scene = scene_of(path())
    boxes = [scene.boxes[position] for position in scene.trails[0].boxes]
    assert [box.kind for box in boxes] == ["source", "tool", "agent", "gate", "sink", "outcome"]
    assert [box.x for box in boxes] == sorted({box.x for box in boxes})


def test_the_worst_outcome_is_at_the_top_and_is_told_first():
    scene = scene_of(
        path(sink="shop.asked", gate="ask", severity="critical"),
        path(sink="shop.mild", severity="low"),
        path(sink="shop.grave", severity="critical", outcome="Ruin"),
    )
    assert names(scene, "outcome") == ["shop.grave", "shop.mild", "shop.asked"]
    assert scene.trails[0].sentence.startswith("Ruin")


@pytest.mark.parametrize("gate", ["open", "unknown", "ask", "deny"])
def test_a_gate_is_spelled_out_and_says_when_it_is_still_open_today(gate):
    (box,) = (box for box in scene_of(path(gate=gate)).boxes if box.kind == "gate")
    assert gate.upper() in said(box)
    assert ("open today" in said(box)) == (gate in ("ask", "deny"))


def test_a_shared_wire_takes_the_weakest_gate():
    scene = scene_of(path(sink="shop.a", gate="deny"), path(sink="shop.b", gate="open"))
    shared = set(scene.trails[0].wires) & set(scene.trails[1].wires)
    assert {scene.wires[position].gate for position in shared} == {"open"}


def test_hops_stack_in_the_agent_column():
    scene = scene_of(path(agents=("first", "second", "third"), feeds=["shop.cache"]))
    assert names(scene, "agent") == ["first", "second", "third"]
    assert names(scene, "sink") == ["shop.cache", "shop.payments"]
    assert len({box.x for box in scene.boxes}) == 6


def test_a_very_long_chain_is_drawn_as_its_ends_and_a_count():
    scene = scene_of(path(agents=[f"agent{n}" for n in range(40)]))
    assert names(scene, "agent") == ["agent0", "agent39"]
    assert [said(box) for box in scene.boxes if box.kind == "hop"] == ["via 38 more agents"]


def test_a_large_company_shows_its_worst_and_counts_the_rest():
    pairs = [
        path(f"d{n}.mail", f"d{n}.sink", [f"a{n}"], "open" if n < 100 else "deny")
        for n in range(500)
    ]
    page = first_view(paths(*pairs)).pages[0]
    assert len(page.scene.trails) == ROWS
    assert "Outcomes 1 to 7 of 500" in page.note
    assert "Not shown here: 493 paths, 93 open" in page.note


def test_an_outcome_or_a_department_can_be_put_in_focus():
    result = paths(path(), path("hr.cvs"), path("it.logs", "it.servers"))
    views = {view.key: view.pages[0].scene for view in views_of(result)}
    assert sorted(names(views["outcome shop.payments"], "source")) == ["hr.cvs", "shop.mail"]
    assert names(views["department it"], "outcome") == ["it.servers"]
    with pytest.raises(InputError, match=r"Did you mean 'it\.servers'"):
        first_view(result, outcome="it.server")


def test_no_paths_is_said_in_words():
    assert "has no path" in picture_svg(paths())


def test_the_witness_and_rule_are_told():
    (trail,) = scene_of(path(witness={"to": "a@stranger.example"})).trails
    assert dict(trail.facts)["Witness"] == 'pay {"to": "a@stranger.example"}'
    assert "deny-pay" in dict(scene_of(path(gate="deny")).trails[0].facts)["Rule"]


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
def test_no_boxes_overlap_and_every_outcome_is_drawn_at_its_weakest(routes):
    result = paths(*(path(f"d.s{a}", f"d.k{b}", *route) for (a, b), route in routes.items()))
    drawn = {}
    for page in first_view(result).pages:
        scene = page.scene
        assert all(0 <= box.y <= scene.height - box.height for box in scene.boxes)
        for a, b in combinations(scene.boxes, 2):
            assert a.x != b.x or a.y + a.height < b.y or b.y + b.height < a.y
        for trail in scene.trails:
            drawn.setdefault(scene.boxes[trail.boxes[-1]].name, trail.gate)
    assert drawn == {each.sink: each.gate for each in reversed(result.pairs)}
