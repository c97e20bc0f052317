"""`Paths.to_json()` as masked text, a pair at a time.

A large company has millions of steps, but only thousands that differ. Each is encoded once.
"""

import json
from collections.abc import Iterator

from threatmodel.core.masking import mask_data
from threatmodel.paths.model import Paths


def as_json_text(paths: Paths) -> Iterator[str]:
    encoded: dict[int, str] = {}
    yield "["
    for number, path in enumerate(paths):
        for step in path.steps:
            if id(step) not in encoded:
                encoded[id(step)] = f"\n    {json.dumps(mask_data(step.to_json()))}"
        fields = json.dumps(mask_data(path.summary())).removesuffix("}")
        steps = ",".join([encoded[id(step)] for step in path.steps])
        yield f'{"," if number else ""}\n  {fields}, "steps": [{steps}\n  ]}}'
    yield "\n]\n"
