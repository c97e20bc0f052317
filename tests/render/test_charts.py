from xml.etree import ElementTree

from threatmodel.render.charts import columns_chart, curve_chart


def texts(figure, tag="text"):
    return [text.text for text in ElementTree.fromstring(figure.html()).iterfind(".//{*}" + tag)]


def test_columns_are_stacked_and_carry_their_totals():
    chart = columns_chart("Load", ["May", "June"], {"Asks": [1200, 0], "Denies": [34, 0]})
    assert {"May", "June", "Asks", "Denies", "1,234", "0"} <= set(texts(chart))


def test_a_long_run_of_weeks_keeps_few_enough_labels_to_read():
    weeks = [f"week {number}" for number in range(150)]
    labels = texts(columns_chart("Load", weeks, {"Asks": range(150)}))
    assert 3 <= len(set(labels) & set(weeks)) <= 8


def test_names_stay_text():
    names = ["<script>x</script>", "$5 to $10", "請求書"]
    assert set(names) <= set(texts(columns_chart("By rule", names, {"Asks": [3, 2, 1]})))


def test_a_chart_takes_the_pages_ink_and_is_the_same_each_time():
    chart = columns_chart("Load", ["May"], {"Asks": [1], "Denies": [1]})
    assert "currentColor" in chart.html()
    assert chart.html() == chart.html()


def test_each_column_and_point_has_a_tooltip_with_its_whole_name_and_its_values():
    name = "a very long name " * 9 + "<b>"
    columns = columns_chart("Load", [name], {"Asks": [1200], "Denies": [0]})
    assert f"{name}\nAsks: 1,200\nDenies: 0" in texts(columns, "title")
    curve = curve_chart("Trade", [(name, 0.125, 1)], "Interrupted", "Closed")
    assert texts(curve, "title") == [f"{name}\nInterrupted: 12.5%\nClosed: 100%"]


def test_a_credential_is_masked_before_a_label_is_shortened():
    name = "ghp_" + "a1B2c3" * 6
    for chart in (
        columns_chart(name, [name] * 9, {name: [1] * 9, "Denies": [1] * 9}),
        curve_chart(name, [(name, 0, 0)], name, name),
    ):
        assert "a1B2" not in chart.html()


def test_columns_with_no_room_for_their_totals_get_a_scale():
    chart = columns_chart("Load", ["week"] * 60, {"Asks": [2345] * 60})
    assert set(texts(chart)) == {"week", "0", "1,000", "2,000"}


def test_a_small_count_beside_a_huge_one_is_still_drawn():
    chart = columns_chart("Load", ["May", "June", "July"], {"Asks": [10**6, 1, 0]})
    bars = ElementTree.fromstring(chart.html()).iterfind(".//{*}rect[@fill]")
    assert [float(bar.get("height")) >= 1 for bar in bars] == [True, True]


def test_a_chart_of_nothing_is_drawn_empty():
    assert texts(columns_chart("Load", [], {})) == []
    assert "Closed" in texts(curve_chart("Trade", [], "Interrupted", "Closed"))


def test_points_of_a_curve_that_coincide_share_one_label():
    points = [("today", 0.1, 0.2), ("a", 0.5, 1), ("b", 0.5, 1)]
    labels = texts(curve_chart("Trade", points, "Interrupted", "Closed"))
    assert {"today", "a, b", "Interrupted", "Closed", "100%"} <= set(labels)
