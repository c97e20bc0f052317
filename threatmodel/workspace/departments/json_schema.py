"""JSON Schemas of the YAML files, with which editors complete and check them."""

from typing import Any, Literal

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from threatmodel.core.terms import EFFECTS, ORIGINS, PROVENANCES
from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.values import UNANSWERED, Entry

FileKind = Literal["organization", "department", "candidate"]

MODELS: dict[FileKind, type[Entry]] = {
    "organization": schema.Organization,
    "department": schema.Department,
    "candidate": schema.Changes,
}


def _keys(**properties: Any) -> JsonSchemaValue:
    return {"type": "object", "properties": properties, "additionalProperties": False}


_GLOBS = {"type": ["string", "array"]}
_COMMAND_KEYS = ("any_program", "pipes_into", "program", "args_all_of", "args_any_of")
# The engine ignores an unknown key under `match`, which widens the rule. An editor should not.
_RULE = {
    **_keys(
        id={"type": ["string", "number"]},
        reason={"type": "string"},
        effect={"enum": list(EFFECTS)},
        match=_keys(
            tool=_GLOBS,
            provenance={"enum": list(PROVENANCES)},
            source={"enum": list(ORIGINS)},
            args={"type": ["object", "null"], "additionalProperties": _GLOBS},
            command=_keys(**dict.fromkeys(_COMMAND_KEYS, _GLOBS)),
        ),
    ),
    "required": ["match", "effect"],
}
_ASKED = ("written_by", "severity", "tier", "sensitive", "sends_out")
# What the reader accepts beyond the model's own type. YAML 1.1 editors read `off` as false.
_ALSO: dict[str, JsonSchemaValue] = {
    **{key: {"const": UNANSWERED} for key in _ASKED},
    "mode": {"const": False},
    "version": {"const": 1},
    "max_interrupted": {"type": "string", "pattern": "^[0-9.]+ ?%$"},
    "sandbox": {"const": "none"},
}


class _AsWritten(GenerateJsonSchema):
    """Describes what people may write, which is more than what it is read into."""

    schema_dialect = "http://json-schema.org/draft-07/schema#"

    def is_instance_schema(self, schema: core_schema.IsInstanceSchema) -> JsonSchemaValue:
        return {"type": "array", "items": _RULE}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        several = super().tuple_schema(schema)
        return {"anyOf": [several, several["items"], {"type": "null"}]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"enum": [True, False, "yes", "no"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        described["type"] = ["object", "null"]
        properties = described["properties"]
        for key in properties.keys() & _ALSO.keys():
            about = properties[key].pop("description", "")
            properties[key] = {"description": about, "anyOf": [properties[key], _ALSO[key]]}
        if "sink" in properties or "source" in properties:
            described["type"] = ["object", "string"]
        return described


def json_schema(kind: FileKind) -> dict[str, Any]:
    described = MODELS[kind].model_json_schema(schema_generator=_AsWritten)
    return {"$schema": _AsWritten.schema_dialect, **described}
