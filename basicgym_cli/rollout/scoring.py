"""What a policy would have done on logged episodes."""

from collections.abc import Iterator

import numpy as np

from basicgym_cli.core.contracts import Inputs, Policy
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.types import Rows
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.rollout.loop import begin_batch, locate, only_lanes

_PYTHON_ROWS = 4096  # per call of the user's function. It defines the data


class _Log:
    def __init__(self, policy: Policy, spec: EnvSpec, rows: Rows) -> None:
        self._policy, self._rows = policy, rows
        self._obs = tuple(rows[field.name] for field in spec.fields)

    def assess(self, at: slice | Array, carry: tuple[Array, ...] = ()) -> tuple[Distribution, Rows]:
        """The distribution at these rows, and its columns."""
        rows, policy = self._rows, self._policy
        obs = tuple(np.ascontiguousarray(part[:, at]) for part in self._obs)
        mask = np.ascontiguousarray(rows["mask"][:, at]) if "mask" in rows else None
        try:
            distribution = policy.distribution(Inputs(obs, mask, carry))
        except UserCodeError as error:
            locate(error, rows["episode"][at], rows["step"][at])
            raise
        found = distribution.parameters()
        if policy.family.has_pscore:
            found["pscore"] = distribution.prob(np.ascontiguousarray(rows["action"][..., at]))
        return distribution, found

    def in_slices(self) -> Iterator[tuple[slice, Rows]]:
        for start in range(0, len(self._rows["step"]), _PYTHON_ROWS):
            at = slice(start, start + _PYTHON_ROWS)
            yield at, self.assess(at)[1]

    def step_by_step(self, seed: int) -> Iterator[tuple[Array, Rows]]:
        """Episodes as lanes, so that the carry sees each one's history in order."""
        rows, policy = self._rows, self._policy
        firsts = np.flatnonzero(rows["step"] == 0)
        stops = np.append(firsts[1:], len(rows["step"]))
        lanes = policy.mode.batch_limit or len(firsts)
        for start in range(0, len(firsts), lanes):
            at, stop = firsts[start : start + lanes], stops[start : start + lanes]
            carry = policy.start(Noise(seed, rows["episode"][at]))
            while len(at):
                used, found = self.assess(at, carry)
                yield at, found
                policy.remember(carry, used, rows["action"].take(at, axis=-1), rows["reward"][at])
                going = np.flatnonzero(at + 1 < stop)
                at, stop, carry = at[going] + 1, stop[going], only_lanes(carry, going)


def score(policy: Policy, spec: EnvSpec, rows: Rows, seed: int) -> Rows:
    """The policy's `pscore` of each logged action, if it has one, and its parameters by name.

    `rows` holds whole episodes: `episode`, `step`, the observation, `action`, `reward` and any
    `mask`. The caller's global generators are seeded if the policy is Python code.
    """
    log, markov = _Log(policy, spec, rows), policy.family.markov
    if not policy.mode.batch_invariant:
        begin_batch(Noise(seed, rows["episode"][:1]), policy)
    elif markov:
        return log.assess(slice(None))[1]
    scored: Rows = {}
    for at, found in log.in_slices() if markov else log.step_by_step(seed):
        for name, values in found.items():
            if name not in scored:
                scored[name] = np.empty((*values.shape[:-1], len(rows["step"])), values.dtype)
            scored[name][..., at] = values
    return scored
