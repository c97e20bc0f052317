"""Rows in our own format that name a harness, and so use that harness's names."""

import polars as pl

from threatmodel.core.json_text import decode_json
from threatmodel.policy.languages.engine.names import engine_tool, lacks_url
from threatmodel.runtimes.harness import harnesses

_COMMAND_IS_LIST = r'"command"\s*:\s*\['


def with_engine_names(columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Fills in how the engine sees these rows, as `batches.py` does for a harness's own records."""
    if not columns["harness"].count():
        return columns
    rows = pl.DataFrame({name: columns[name] for name in ("harness", "tool", "args")})
    rows = rows.with_row_index().filter(columns["engine_tool"].is_null())
    filled = {name: columns[name].clone() for name in ("engine_tool", "native_args", "args_cut")}
    for (name, tool), some in rows.group_by("harness", "tool"):
        harness = harnesses().get(name)
        if not (harness and (known := harness.tools.get(tool))):
            continue
        filled["engine_tool"].scatter(some["index"], engine_tool(harness, tool))
        some = some.drop_nulls("args")
        if known.nested or known.engine_name == "webfetch":
            cut = [known.nested or lacks_url(known, decode_json(text)) for text in some["args"]]
            filled["args_cut"].scatter(some["index"].filter(pl.Series(cut, dtype=pl.Boolean)), True)
        if not (known.arguments or known.url_within):
            some = some.filter(pl.col("args").str.contains(_COMMAND_IS_LIST))
        filled["native_args"].scatter(some["index"], True)
    return columns | filled
