"""Tells a permission mode that a user has mistyped. A recorded one is never refused."""

from collections.abc import Iterable

from threatmodel.core.errors import Location, Problem, did_you_mean
from threatmodel.core.words import listed
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.lookup import rulesets_of
from threatmodel.policy.languages.whose_rules import native_of


def mistyped_modes(
    stated: Iterable[tuple[str, Location | None]], policies: Iterable[Policy]
) -> list[Problem]:
    """A problem for each mode that none of these files' harnesses has."""
    if not (stated := list(stated)):
        return []
    rulesets = rulesets_of(list(policies), None, None)
    languages = [language for each in rulesets if (language := native_of(each))]
    modes = {mode for each in languages for mode in each.permission_modes()}
    whose = listed((each.title for each in languages), last="or")
    return [
        Problem(
            f"'{mode[:100]}' is not a permission mode of {whose}.{did_you_mean(mode[:100], modes)}",
            location,
        )
        for mode, location in stated
        if languages and mode not in modes
    ]
