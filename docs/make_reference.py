"""Prints reference.md from the keys' own descriptions."""

import json

from basicgym_cli.config import sweep, variants
from basicgym_cli.config.model import Config, Output, Truth
from basicgym_cli.config.schema import env_models
from basicgym_cli.core.params import imported
from basicgym_cli.envs.params import EnvParams
from basicgym_cli.policies.params import BASES, POLICIES


def table(model):
    rows = [
        f"| `{field.alias or name}` "
        f"| {'required' if field.is_required() else f'`{json.dumps(field.default)}`'} "
        f"| {field.description} |"
        for name, field in model.model_fields.items()
        if name != "type"
        and (model is EnvParams or name not in EnvParams.model_fields)
        and (name != "id" or model.model_config["extra"] == "allow")
    ]
    return "\n".join(["| key | default | meaning |", "|---|---|---|", *rows]) if rows else ""


def sections():
    yield "# Config reference"
    yield "Written by `python docs/make_reference.py > docs/reference.md`."
    yield "## Top level"
    suites = {"sweep": sweep.DESCRIPTION, "variants": variants.DESCRIPTION}
    yield "\n".join(
        [table(Config), *(f"| `{key}` | `{{}}` | {text} |" for key, text in suites.items())]
    )
    for title, model in (("truth", Truth), ("output", Output)):
        yield from (f"### {title}", model.__doc__, table(model))
    yield from ("## Environments", EnvParams.__doc__, table(EnvParams))
    for model, ids in env_models().items():
        title = ", ".join(ids) or ("class" if "reference" in model.model_fields else "other ids")
        yield from (f"### {title}", "" if ids else model.__doc__, table(model))
    for title, kinds in (("Policies", POLICIES), ("Bases", BASES)):
        yield f"## {title}"
        for name, at in kinds.items():
            yield from (f"### {name}", imported(at).__doc__, table(imported(at)))


print("\n\n".join(filter(None, sections())))
