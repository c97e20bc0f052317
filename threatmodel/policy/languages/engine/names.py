"""A harness's recorded call under opencode's names, which are the ones that the engine's rules use.

The names themselves are data, in runtimes/harnesses/.
"""

import re
import shlex
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from threatmodel.core.json_text import changed_json
from threatmodel.core.urls import web_urls
from threatmodel.runtimes.harness import Harness, Tool, harnesses

if TYPE_CHECKING:
    import polars as pl

_RUNS_SCRIPT = re.compile(r"-l?c|-Command|/c", re.IGNORECASE)
_SHELL = re.compile(r"(.*[/\\])?((ba|z|da|k)?sh|pwsh|powershell|cmd)(\.exe)?", re.IGNORECASE)


def engine_tool(harness: Harness | None, tool: str) -> str:
    """The name that the rules see. A tool that is not built into the harness keeps its own."""
    known = harness.tools.get(tool) if harness else None
    return known.engine_name if known else tool


def needs_translation(tool: Tool, recorded: dict[str, Any]) -> bool:
    """Whether `translated` could change these arguments. This is much quicker than trying."""
    renamed = not recorded.keys().isdisjoint(tool.arguments)
    return renamed or tool.url_within is not None or isinstance(recorded.get("command"), list)


def translated(tool: Tool, recorded: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call to a built-in tool, as the rules see them."""
    arguments = dict(recorded)
    for old, new in tool.arguments.items():
        # The two names swap, so that a decoy under the new name cannot hide the real value.
        if old in recorded:
            names = {old: new, new: old}
            arguments = {names.get(key, key): value for key, value in arguments.items()}
    if tool.engine_name == "bash" and isinstance(arguments.get("command"), list):
        arguments["command"] = _script(list(map(str, arguments["command"])))
    if tool.url_within:
        given = recorded.get(tool.url_within)
        urls = web_urls(" ".join(map(str, given if isinstance(given, list) else [given])))
        if len(urls) == 1:
            arguments["url"] = urls[0]
    return arguments


def lacks_url(tool: Tool, recorded: dict[str, Any]) -> bool:
    """Whether a fetch has no one `url` for the rules to see, as when its prose names several."""
    is_fetch = tool.engine_name == "webfetch"
    return is_fetch and bool(recorded) and "url" not in translated(tool, recorded)


def engine_arguments(calls: "pl.DataFrame") -> "pl.Series":
    """The `args` of a table of calls as the rules see them, in JSON text.

    Only the rows marked `native_args` are translated, and each distinct text of a tool only once.
    """
    import polars as pl

    texts = calls["args"]
    if not calls["native_args"].any():
        return texts
    native = calls.select("harness", "tool", "args", "native_args").with_row_index()
    changed = []
    for (name, tool), some in native.filter("native_args").drop_nulls().group_by("harness", "tool"):
        if (harness := harnesses().get(name)) and (known := harness.tools.get(tool)):
            translate = cache(partial(changed_json, partial(translated, known)))
            new = pl.Series(list(map(translate, some["args"].to_list())), dtype=pl.String)
            changed.append(some.select("index", args=new))
    return texts.clone().scatter(*pl.concat(changed).sort("index")) if changed else texts


def _script(words: list[str]) -> str:
    """A program and its arguments as the text that opencode's `bash` would have been given."""
    flags = [number for number, word in enumerate(words) if _RUNS_SCRIPT.fullmatch(word)]
    # The first such flag names the script. What follows that is only its arguments.
    if flags[:1] == [len(words) - 2] and _SHELL.fullmatch(words[0]):
        return words[-1]
    return shlex.join(words)
