"""A manifest that is sealed but malformed is refused when it is read, whatever is wrong."""

import copy
import json
from pathlib import Path

import pytest

import basicgym_cli as bg
from basicgym_cli.dataset.models import Manifest, sealed
from support import TRUNCATED

STORED = json.loads((Path(__file__).parents[1] / "stored/format-1/_manifest.json").read_text())


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["rows"], "many", "rows: Input should be a valid integer"),
        (["files", 0, "name"], "../other.parquet", "files.0.name"),
        (["columns", 0, "dtype"], "object", "columns.0.dtype"),
        (["summary", "return"], None, "summary.return"),
        (["spaces", "observation"], {"type": "box"}, "it lacks 'low'"),
        (["config"], [], "damaged"),
        (["true_values", "behavior", "method"], "guess", "true_values.behavior.method"),
    ],
)
def test_a_malformed_manifest_is_refused_with_its_key(path, value, cause):
    part = document = copy.deepcopy(STORED)
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    Path("_manifest.json").write_text(json.dumps(sealed(document)))
    with pytest.raises(bg.DatasetError, match=cause):
        bg.load(".")


def test_the_stored_json_keeps_its_keys(make):
    made = make("Graph-v0", targets={"t": "greedy"})
    assert made.manifest == json.loads(Path(made.path, "_manifest.json").read_text())
    assert STORED.keys() - {"track"} <= made.manifest.keys()
    assert STORED["summary"].keys() <= made.manifest["summary"].keys()
    assert made.metadata.true_values["t"].value == made.manifest["true_values"]["t"]["value"] == 4


def test_families_follow_from_a_config_of_the_first_release(make):
    wide = {"type": "gaussian", "sigma": [1, 2, 3]}
    targets = {"a": "greedy", "b": {**TRUNCATED, "sigma": [1, 1, 2]}, "c": wide}
    made = make("BasicEnv", targets=targets, truth={"episodes": 2})
    older = {key: value for key, value in made.manifest.items() if key != "families"}
    assert Manifest.parse(older | {"format_version": 1}).families == made.metadata.families
