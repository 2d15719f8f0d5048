"""`basicgym list`: the names that a config can use."""

from basicgym_cli.config.presets import presets
from basicgym_cli.core.params import imported
from basicgym_cli.envs.registry import BUILT_IN
from basicgym_cli.policies.params import BASES, POLICIES

_OTHER_ENVS = {
    "any other id": "from Gymnasium's or gym's registry; FrozenLake, "
    "Taxi and CliffWalking get exact values",
    "table": "your own transitions and rewards, from an .npz file; exact values",
    "moog": "a MOOG game",
    "{class: REF}": "your own Gymnasium, gym, dm_env, SimpleEnv or ArrayEnv environment",
}


def catalog() -> dict[str, dict[str, str]]:
    """By section, each name with a line about it."""
    return {
        "environments": {name: entry.summary for name, entry in BUILT_IN.items()} | _OTHER_ENVS,
        "policies": {name: imported(at).__doc__ or "" for name, at in POLICIES.items()},
        "bases": {name: imported(at).__doc__ or "" for name, at in BASES.items()},
        "presets": presets(),
    }
