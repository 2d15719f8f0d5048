"""The JSON Schema of a config, for editors and for the reference page."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from basicgym_cli.config import sweep, variants
from basicgym_cli.config.model import Config
from basicgym_cli.core.params import Params, imported, listed
from basicgym_cli.core.types import Json
from basicgym_cli.envs.params import FROM_FILES, REGISTERED, USER_CLASS
from basicgym_cli.envs.registry import BUILT_IN
from basicgym_cli.policies.params import BASES, POLICIES, SHORT_FOR
from basicgym_cli.usercode.loader import Code


class _Generator(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> Any:
        inner = super().function_before_schema(schema)
        return (
            {"anyOf": [inner["items"], inner]}
            if schema["function"]["function"] is listed
            else inner
        )

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _ref(model: type[Params]) -> Json:
    return {"$ref": f"#/$defs/{model.__name__}"}


def env_models() -> dict[type[Params], list[str]]:
    """Each env's parameters, with the built-in ids that use them."""
    models: dict[type[Params], list[str]] = {}
    for env_id, entry in BUILT_IN.items():
        models.setdefault(imported(f"envs.{entry.params}"), []).append(env_id)
    models |= {imported(at): [env_id] for env_id, at in FROM_FILES.items()}
    return models | {imported(USER_CLASS): [], imported(REGISTERED): []}


def json_schema() -> Json:
    envs = env_models()
    typed = {
        "PolicyParams": {imported(at): name for name, at in POLICIES.items()},
        "BaseParams": {imported(at): name for name, at in BASES.items()},
    }
    models: list[type[Params]] = [Config, *envs, *typed["PolicyParams"], *typed["BaseParams"]]
    defs: Json = models_json_schema(
        [(m, "validation") for m in models], schema_generator=_Generator
    )[1]["$defs"]
    for model, ids in envs.items():
        if ids:
            defs[model.__name__]["properties"]["id"]["enum"] = ids
    taken = {
        "properties": {"id": {"enum": [*BUILT_IN, *FROM_FILES]}},
        "not": {"required": ["backend"]},
    }
    defs[imported(REGISTERED).__name__]["not"] = taken
    any_id = {"anyOf": [{"enum": list(BUILT_IN)}, {"type": "string"}]}
    defs["EnvParams"] = {"anyOf": [any_id, *map(_ref, envs)]}
    short = {"PolicyParams": SHORT_FOR}
    for name, kinds in typed.items():
        for model, kind in kinds.items():
            defs[model.__name__]["properties"]["type"]["const"] = kind
        defs[name] = {
            "anyOf": [{"enum": [*kinds.values(), *short.get(name, ())]}, *map(_ref, kinds)]
        }
    defs[Code.__name__] = {"anyOf": [{"type": "string"}, defs[Code.__name__]]}
    top: Json = defs.pop(Config.__name__)
    lists = {"type": "array", "minItems": 1}
    top["properties"]["sweep"] = {
        "description": sweep.DESCRIPTION,
        "type": "object",
        "additionalProperties": {"anyOf": [lists, {"type": "string", "pattern": sweep.RANGE}]},
    }
    top["properties"]["variants"] = {
        "description": variants.DESCRIPTION,
        "type": "object",
        "additionalProperties": {"type": ["object", "null"]},
    }
    top["patternProperties"] = {"^(_|x-)": {"description": "Holds YAML anchors only."}}
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        **top,
        "title": "basicgym config",
        "$defs": defs,
    }
