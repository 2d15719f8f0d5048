"""The Gymnasium EnvSpec from which Minari recovers a dataset's env."""

import dataclasses
import json
from pathlib import Path

import gymnasium
from gymnasium.envs.registration import EnvSpec

from basicgym_cli.config.model import Config
from basicgym_cli.config.public import HIDDEN, as_json
from basicgym_cli.core.types import Json
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.envs.logged_env import LoggedEnv
from basicgym_cli.envs.params import parse_env
from basicgym_cli.envs.registry import built_in_id
from basicgym_cli.planning.setup import Builder, Job


def make(world: Json, render_mode: str | None = None) -> LoggedEnv:
    """The entry point that exports name, so its name and keywords stay as they are.

    `world` has a config's `env`, `max_steps` and `hide`. Paths start at the current folder.
    """
    setup = Builder(Path.cwd()).setup(Job(Config.parse(world | {"episodes": 1})))
    return LoggedEnv(setup.view or setup.env, render_mode)


def why_no_spec(dataset: Reader) -> str | None:
    env = dataset.metadata.config["env"]
    if dataset.metadata.is_imported or "id" not in env:
        return "the env has no id"
    if HIDDEN in json.dumps(env) or "${env:" in json.dumps(env):
        return "the dataset does not store all of the env's arguments"
    return None


def _gymnasiums_own(dataset: Reader) -> EnvSpec | None:
    """Its spec, if that alone makes this env. Whoever gets the export then needs nothing else."""
    config = dataset.metadata.config
    env = dict(config["env"])
    spec = gymnasium.registry.get(env["id"])
    if spec is None or not str(spec.entry_point).startswith("gymnasium."):
        return None
    if config.get("hide") or env.get("wrappers") or env.get("action_mask"):
        return None
    if built_in_id(spec.id) and not env.get("backend"):
        defaults = as_json(parse_env(spec.id).model_dump(), Path.cwd())
        return spec if env == defaults else None
    ours = ("id", "backend", "max_episode_steps", "disable_env_checker")
    keywords = {key: value for key, value in env.items() if key not in ours}
    return dataclasses.replace(spec, kwargs=spec.kwargs | keywords)


def env_spec(dataset: Reader) -> EnvSpec | None:
    """It is built from the manifest alone: nothing that the dataset names is imported."""
    if why_no_spec(dataset):
        return None
    config = dataset.metadata.config
    world: Json = {key: config[key] for key in ("env", "hide") if key in config}
    world["max_steps"] = config["max_steps"] and dataset.metadata.horizon
    spec = _gymnasiums_own(dataset) or EnvSpec(
        config["env"]["id"].rpartition(":")[2],
        f"{__name__}:{make.__name__}",
        kwargs={"world": world},
        disable_env_checker=True,
    )
    return dataclasses.replace(spec, max_episode_steps=dataset.metadata.horizon)
