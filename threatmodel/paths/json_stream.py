"""`Paths.to_json()` as masked text, a pair at a time.

A large company has millions of steps and names, but only thousands that differ. Each is masked and
encoded once.
"""

import json
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

from threatmodel.core.json_text import masked_json
from threatmodel.core.masking import mask
from threatmodel.paths.columns import Listed
from threatmodel.paths.model import PAIR_FIELDS, Paths
from threatmodel.paths.steps import Step

_REPEATED = tuple(name for name in PAIR_FIELDS if name not in ("id", "sentence"))


def as_json_text(paths: Paths) -> Iterator[str]:
    field, repeated = lru_cache(maxsize=1 << 15)(_field), attrgetter(*_REPEATED)
    # By identity, since paths share their steps and a witness cannot be hashed.
    known: dict[int, tuple[str, Step]] = {}

    def text_of(step: Step) -> str:
        if id(step) not in known:
            known[id(step)] = f"\n    {masked_json(step.to_json())}", step
        return known[id(step)][0]

    yield "["
    pairs = paths.pairs.in_passing() if isinstance(paths.pairs, Listed) else paths.pairs
    # A copy has every field worked out, and is dropped once it is written.
    for number, path in enumerate(map(replace, pairs)):
        yield (
            f'{"," if number else ""}\n  {{"id": "{path.id}", '
            f"{', '.join(map(field, _REPEATED, repeated(path)))}, "
            f'"sentence": {json.dumps(mask(path.sentence))}, '
            f'"steps": [{",".join(map(text_of, path.steps))}\n  ]}}'
        )
    yield "\n]\n"


def _field(name: str, value: Hashable) -> str:
    return f'"{name}": {masked_json(value)}'
