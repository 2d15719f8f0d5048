"""Running the user's code on a few episodes, twice, to see whether it repeats itself."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.types import Rows
from basicgym_cli.planning.setup import Setup
from basicgym_cli.rollout.columns import taped_fields
from basicgym_cli.rollout.loop import roll
from basicgym_cli.rollout.scoring import score
from basicgym_cli.rollout.tape import Tape


def sample(setup: Setup, episodes: int, steps: int) -> Rows:
    first = range(min(episodes, setup.config.episodes, setup.mode.batch_limit or episodes))
    tape = Tape(taped_fields(replace(setup.env.spec, has_info=False), setup.behavior, ["state"]))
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
    last = {name: values[..., -1:] for name, values in rows.items()}
    for name, policy in setup.policies.items():
        if policy.mode.batch_invariant or not policy.family.has_pscore:
            continue
        key, spec, seed = policy.family.parameters[0], setup.env.spec, setup.config.seed
        first, second = (score(policy, spec, rows, seed + n)[key] for n in range(2))
        if not np.array_equal(first, second):
            yield (
                f"the policy {name} is not deterministic: the same observations "
                "gave two answers, so pscore cannot be recomputed"
            )
        elif policy.family.markov and not np.allclose(
            score(policy, spec, last, seed)[key], first[:, -1:], rtol=1e-3, atol=1e-4
        ):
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
