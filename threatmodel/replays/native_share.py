"""A worker's share of the recorded calls. It starts sooner for importing no polars or numpy."""

from array import array
from collections.abc import Hashable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass

from threatmodel.core.json_text import decode_json
from threatmodel.core.memory import collector_paused
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import Decision, Part
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import in_own_names
from threatmodel.policy.splits import Splits


@dataclass(frozen=True)
class Share:
    language: NativeLanguage
    kinds: Sequence[tuple[str, Context, bool]]
    """Each distinct tool and context, and whether the call's arguments are incomplete."""
    kind: Sequence[int]
    """Each call's place in `kinds`."""
    args: str
    """A JSON list, with an object for each call."""
    split_under: object = None
    """A language that has split these calls already. Only those that may differ are split again."""

    def calls(self) -> Iterator[tuple[Call, str | None, bool]]:
        """Each in the language's names, the doubt that this leaves, and if it is incomplete."""
        kinds = map(self.kinds.__getitem__, self.kind)
        for (tool, context, cut), args in zip(kinds, decode_json(self.args), strict=True):
            call, doubt = in_own_names(self.language, Call(tool, args, context=context))
            yield call, doubt, cut

    @collector_paused()
    def split(self) -> tuple[Splits, Sequence[int]]:
        """With the places of the calls that were split."""
        places = array("I")
        return Splits(self._each_split(places)), places

    def _each_split(
        self, places: MutableSequence[int]
    ) -> Iterator[tuple[Sequence[Part | Decision], Hashable]]:
        split = self.language.split_with_key
        is_wanted = self.language.splits_apart(self.split_under)
        for place, (call, doubt, cut) in enumerate(self.calls()):
            if is_wanted is None or is_wanted(call):
                parts, key = split(call)
                places.append(place)
                yield parts, (key, doubt, cut and call.tool)
