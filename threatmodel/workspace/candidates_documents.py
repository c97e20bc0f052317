"""A harness's own files as text, and a workspace in which that text is another."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.files import as_if_saved
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.lookup import ENGINE, PolicyFile
from threatmodel.workspace.credential_marks import with_credentials
from threatmodel.workspace.scopes import Layer, ScopeKey

Layers = Mapping[ScopeKey, Layer]


def file_of(policy: Policy, available: Mapping[str, Path]) -> Path | None:
    """Where a policy was read from. `available` has the files that scopes can link, by name."""
    places = [rule.location for rule in policy.rules] + [p.location for p in policy.problems]
    named = [Path(place.file) for place in places if place][:1]
    found = (*named, available.get(policy.name), Path(policy.name))
    return next((path for path in found if path and path.is_file()), None)


def native_policies(layers: Layers) -> dict[str, Policy]:
    every = (policy for layer in layers.values() for policy in (*layer.policies, *layer.in_place))
    return {policy.name: policy for policy in every if policy.language != ENGINE.name}


def read_again(policy: Policy, path: Path) -> Policy:
    file = PolicyFile(path, policy.language, policy.layer, policy.trusted)
    return replace(file.read(lenient=True), name=policy.name)


def whole_text(policy: Policy, text: str) -> str:
    """A candidate's text for a file, with the credentials that it leaves to that file."""
    try:
        return with_credentials(text, policy.text)
    except KeyError as error:
        raise InputError(
            f"documents: {policy.name} no longer has the credential that {error.args[0]} stands "
            "for. Take that entry out of the candidate."
        ) from None


def with_documents(
    layers: Layers, texts: Mapping[str, str], available: Mapping[str, Path]
) -> Layers:
    """Each text is read as if it stood in its policy's file, whose place can bear on its rules."""
    if not texts:
        return layers
    known = native_policies(layers)
    if absent := next((name for name in texts if name not in known), None):
        hint = did_you_mean(absent[:100], known)
        raise InputError(f"documents: No scope has a harness's file named '{absent}'.{hint}")
    read: dict[int, Policy] = {}

    def changed(policy: Policy) -> Policy:
        if policy.language == ENGINE.name or policy.name not in texts:
            return policy
        if id(policy) not in read:
            path = file_of(policy, available) or Path(policy.name)
            text = whole_text(policy, texts[policy.name])
            with as_if_saved({path: text.encode(errors="replace")}):
                read[id(policy)] = read_again(policy, path)
        return read[id(policy)]

    return {
        key: replace(
            layer,
            policies=tuple(map(changed, layer.policies)),
            in_place=tuple(map(changed, layer.in_place)),
        )
        for key, layer in layers.items()
    }
