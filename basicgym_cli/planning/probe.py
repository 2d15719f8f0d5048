"""Running the user's code on a few episodes, twice, to see whether it repeats itself."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.types import Rows
from basicgym_cli.planning.setup import Setup
from basicgym_cli.rollout.loop import roll, taped_fields
from basicgym_cli.rollout.tape import Tape


def sample(setup: Setup, episodes: int, steps: int) -> Rows:
    first = range(min(episodes, setup.config.episodes, setup.env.lanes or episodes))
    tape = Tape(taped_fields(setup.env, setup.behavior, ["state"]))
    roll(setup.env, setup.behavior, setup.config.seed, first, tape, steps)
    return tape.read(first)[0]


def first_difference(one: Rows, other: Rows) -> str | None:
    count, found = min(len(one["step"]), len(other["step"])), list[tuple[int, int, str]]()
    # In the order in which a step produces them, so that the cause comes before its effects.
    order = sorted(one, key=lambda name: (not name.startswith(("obs", "state")), name != "action"))
    for name in order:
        differs = np.atleast_2d(one[name][..., :count] != other[name][..., :count]).any(axis=0)
        found += [(differs.argmax(), len(found), name)] if differs.any() else []
    if not found:
        return None
    row, _, name = min(found)
    return f"{name} differs at episode {one['episode'][row]}, step {one['step'][row]}"


def policy_problems(setup: Setup, rows: Rows) -> Iterator[str]:
    obs, action = tuple(rows[field.name] for field in setup.env.fields), rows["action"]
    last = tuple(part[:, -1:].copy() for part in obs), action[..., -1:].copy()
    for name, policy in setup.policies.items():
        if not (policy.lanes and policy.has_pscore):
            continue
        first, second = (policy.assess(obs, action)[1] for _ in range(2))
        if not np.array_equal(first, second):
            yield (
                f"the policy {name} is not deterministic: the same observations "
                "gave two answers, so pscore cannot be recomputed"
            )
        elif not np.allclose(policy.assess(*last)[1], first[:, -1:], rtol=1e-3, atol=1e-4):
            yield f"the policy {name} answers differently for an observation alone than in a batch"


def quick_findings(setup: Setup) -> Iterator[str]:
    """The part of `basicgym check` that is cheap enough for every run."""
    rows, again = (sample(setup, episodes=2, steps=10) for _ in range(2))
    if difference := first_difference(rows, again):
        yield (
            f"your code does not repeat itself: with the same seed, {difference}. "
            "This dataset cannot be rebuilt; `basicgym check` tells why"
        )
    with suppress(UserCodeError):  # the run itself will raise it, with its episode and step
        yield from policy_problems(setup, rows)
