"""What a config asks of its env, beyond the env's own keys."""

from dataclasses import replace
from typing import NamedTuple

from basicgym_cli.core.contracts import BatchEnv

NO_MASKS = "this env has no masks: every action is always legal"


class EnvRequest(NamedTuple):
    """What the rest of a config asks of its env."""

    max_steps: int | None = None  # replaces its time limit
    info: bool = False  # it should return its info, if it has any
    info_keys: tuple[str, ...] = ()  # and then only these, if any are given
    checked: bool = True  # its code will be checked, so a used instance is as good as a new one


def with_max_steps(env: BatchEnv, request: EnvRequest) -> BatchEnv:
    env.spec = replace(env.spec, time_limit=request.max_steps or env.spec.time_limit)
    return env
