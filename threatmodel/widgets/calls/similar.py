"""Which calls are alike: those of one tool with the same command, site, domain or folder."""

from weakref import WeakKeyDictionary

import polars as pl

from threatmodel.policy.columns.arrays import Numbers
from threatmodel.traces.stored import arguments
from threatmodel.traces.table import Traces

_SET_UP = r"(?:\s|\\n|\(|cd [^;&|]{1,300}?(?:&&|;|\\n)|\w+=[^\s\\(]*\s)*"
_WITH_VERBS = (
    "git|gh|npm run|npm|pnpm run|pnpm|yarn|bun run|bun|npx|bunx|uv run|uv|pip|cargo|go|make|docker"
    "|kubectl|helm|terraform|aws|gcloud|az|dotnet|systemctl|brew|apt|python3? -m"
)
_COMMAND = rf"(?:{_WITH_VERBS}) [a-z][a-z0-9:_-]{{0,30}}|[\w./~+-]{{1,60}}"
_GISTS = (
    ("command", f"{_SET_UP}({_COMMAND})"),
    ("url", r'(?:\w+://)?(?:[^/"]*@)?([\w.-]{1,100})'),
    ("to|recipients?|email", r'[^"@]{0,100}(@[\w.-]{1,100})'),
    ("filePath|file_path|path", r'([^"]{0,200}(?:/|\\\\))'),
)
"""Arguments' names, and the telling part of their value as it stands in JSON text."""

_KEPT: WeakKeyDictionary[Traces, pl.Series] = WeakKeyDictionary()


def likeness(traces: Traces, rows: Numbers) -> pl.Series:
    """For each row, words that similar calls share, such as `bash git push`. Not masked."""
    known = _KEPT.get(traces)
    if known is None:
        known = pl.repeat(None, traces.calls.height, dtype=pl.String, eager=True)
    wanted = pl.Series(rows, dtype=pl.UInt32)
    if len(new := wanted.filter(known.gather(wanted).is_null())):
        gists = (
            pl.col("args").str.extract(
                rf'"(?:{names})":\s*\[?\s*"{value}'.replace(r"\w", "[[:word:]]")
            )
            for names, value in _GISTS
        )
        words = pl.concat_str("tool", pl.coalesce(gists), separator=" ", ignore_nulls=True)
        calls = pl.DataFrame(
            {"tool": traces.calls["tool"].gather(new), "args": arguments(traces, new)}
        )
        _KEPT[traces] = known = known.scatter(new, calls.select(words).to_series())
    return known.gather(wanted)
