import subprocess
import sys
from xml.etree import ElementTree

from threatmodel.render.charts import columns_chart, curve_chart


def texts(figure):
    return [text.text for text in ElementTree.fromstring(figure.html()).iterfind(".//{*}text")]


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


def test_matplotlib_is_not_imported_until_a_chart_is_drawn():
    code = (
        "import sys; from threatmodel.render.charts import columns_chart;"
        "columns_chart('Load', ['May'], {'Asks': [1]}); sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_points_of_a_curve_that_coincide_share_one_label():
    points = [("today", 0.1, 0.2), ("a", 0.5, 1), ("b", 0.5, 1)]
    labels = texts(curve_chart("Trade", points, "Interrupted", "Closed"))
    assert {"today", "a, b", "Interrupted", "Closed", "100%"} <= set(labels)
