"""The dict of arrays that `d4rl.qlearning_dataset` gives, and that CORL's scripts take."""

from typing import Any

from basicgym_cli.core.spaces import nest
from basicgym_cli.dataset.reader import Reader


def d4rl_arrays(dataset: Reader) -> dict[str, Any]:
    seen = [field.name for field in dataset.obs_fields]
    following = [f"next_{name}" for name in seen]
    rows = dataset.to_numpy([*seen, *following, "action", "reward", "terminated", "truncated"])
    return {
        "observations": nest(dataset.observation_space, map(rows.get, seen)),
        "actions": dataset.executed(rows["action"]),
        "rewards": rows["reward"],
        "next_observations": nest(dataset.observation_space, map(rows.get, following)),
        "terminals": rows["terminated"],
        "timeouts": rows["truncated"] & ~rows["terminated"],
    }
