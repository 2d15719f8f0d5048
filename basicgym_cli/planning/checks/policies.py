"""Checks on a policy that runs the user's code.

Its logged probabilities are true only if its answer follows from the observation alone or, with
`per_episode`, from the episode's own past.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, cast

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.contracts import Policy
from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.findings import Finding
from basicgym_cli.core.spaces import leaves
from basicgym_cli.core.types import Rows
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.planning.checks.instances import Rebuild
from basicgym_cli.planning.checks.wording import code_name, keeps
from basicgym_cli.planning.setup import Setup
from basicgym_cli.rollout.loop import begin_batch
from basicgym_cli.rollout.scoring import score
from basicgym_cli.usercode.holdings import changed_names, generator_states, snapshot
from basicgym_cli.usercode.seeding import global_fingerprints

_ROWS, _ROWS_ALONE = 2048, 8
_AGEING_ROWS, _AGEING_CALLS, _AGEING_STEPS = 128, 1000, 5000


class Role(NamedTuple):
    """Where a policy stands in a setup: under a name, or as a member of the mixture there."""

    name: str
    member: int | None = None

    def policy(self, setup: Setup) -> Policy:
        whole = setup.policies[self.name]
        return whole if self.member is None else cast(Policy, whole.parts[self.member])


def roles(setup: Setup, name: str) -> list[Role]:
    """Those that run the user's code. A mixture has a memory, which would hide its members'."""
    policy = setup.policies[name]
    is_mixture = policy.family.members and policy is setup.on_logged(name)
    every = [Role(name, i) for i in range(len(policy.parts))] if is_mixture else [Role(name)]
    return [role for role in every if role.policy(setup).user_objects()]


def _answer(setup: Setup, role: Role, rows: Rows, noise: int = 0) -> Array:
    policy = role.policy(setup)
    scored = score(policy, setup.env.spec, rows, setup.config.seed ^ noise)
    return np.concatenate([scored[key] for key in policy.family.parameters])


def _subset(rows: Rows, which: Array) -> Rows:
    return {name: values.take(which, axis=-1) for name, values in rows.items()}


def _same(one: Array, other: Array) -> bool:
    return np.allclose(one, other, rtol=1e-6, atol=1e-7)


def _close(one: Array, other: Array) -> bool:
    """A network's last bits vary with the batch."""
    return np.allclose(one, other, rtol=1e-3, atol=1e-4 * max(1, np.abs(one).max()))


def _groups(rows: Rows, markov: bool) -> list[Array]:
    """The smallest sets of rows that the policy can answer by themselves."""
    if markov:
        return list(np.arange(len(rows["step"]))[:, None])
    return np.split(np.arange(len(rows["step"])), np.flatnonzero(rows["step"] == 0)[1:])


def policy_findings(
    setup: Setup, role: Role, rows: Rows, rebuild: Rebuild, twin: Rebuild
) -> Iterator[Finding]:
    """`rows` are whole episodes of the behaviour. `twin` builds without importing again."""
    policy = role.policy(setup)
    who, family, count = (
        f"with {code_name(policy)}, the policy {role.name}",
        policy.family,
        len(rows["step"]),
    )
    if family.markov:
        rows = _subset(rows, np.linspace(0, count - 1, min(count, _ROWS)).astype(int))
    groups = _groups(rows, family.markov)
    backwards = np.concatenate(groups[::-1])

    def state() -> dict[str, object]:
        return snapshot({found.name: found.instance for found in policy.user_objects()})

    first, before = _answer(setup, role, rows), state()
    reordered, again = _answer(setup, role, _subset(rows, backwards)), _answer(setup, role, rows)
    repeats = _same(first, again)
    drifting = changed_names(before, state())
    if repeats and drifting:
        # A counter is harmless unless it reaches the answers, which it may do only late.
        spread = np.arange(0, first.shape[1], first.shape[1] // _AGEING_ROWS + 1)
        few = _subset(rows, spread if family.markov else groups[0])
        calls = _AGEING_CALLS if family.markov else _AGEING_STEPS // len(groups[0])
        young = _answer(setup, role, few)
        repeats = all(_same(young, _answer(setup, role, few)) for _ in range(calls))
    if not repeats:
        with rebuild() as one, rebuild() as other:
            is_memory = _same(_answer(one, role, rows), _answer(other, role, rows))
        yield (
            _memory(who, family.markov, drifting) if is_memory else _entropy(who, family.has_pscore)
        )
        return
    if not _same(first, _answer(setup, role, rows, noise=1)):
        yield from _draws(setup, role, who, rows, noise=1)
        return
    noise = _rare_noise(setup, role, rows)
    if noise and (finding := next(_draws(setup, role, who, rows, noise), None)):
        yield finding
        return
    some = groups[:: max(1, len(groups) // _ROWS_ALONE)]
    if (
        not _close(first[:, backwards], reordered)
        or not all(_close(first[:, at], _answer(setup, role, _subset(rows, at))) for at in some)
        or (family.markov and _heeds_outliers(setup, role, rows, first))
    ):
        yield _mixes(who, family.markov)
        return
    with twin() as built:
        if _same(first, _answer(built, role, rows, noise=2)):
            return
    with rebuild() as one, rebuild() as other:
        is_memory = _same(_answer(one, role, rows), _answer(other, role, rows))
    yield (
        _memory(who, family.markov, drifting)
        if is_memory
        else Finding.unsound(
            f"{who} differs from build to build: two instances gave different answers. "
            "Give its constructor's random numbers a fixed seed"
        )
    )


def _heeds_outliers(setup: Setup, role: Role, rows: Rows, usual: Array) -> bool:
    """Whether its answers change beside observations twice as far out, as in a long run."""
    spec, count = setup.env.spec, len(rows["step"])
    longer = _subset(rows, np.append(np.arange(count), [0, 0]))
    for field, (_, space) in zip(spec.fields, leaves(spec.observation_space), strict=True):
        if field.dtype.startswith("float") and isinstance(space, spaces.Box):
            low, high = rows[field.name].min(axis=1), rows[field.name].max(axis=1)
            for lane, far in ((-2, low - (high - low) / 2), (-1, high + (high - low) / 2)):
                longer[field.name][:, lane] = far.clip(space.low.ravel(), space.high.ravel())
    with suppress(UserCodeError), np.errstate(all="ignore"):  # it need not know such states
        return not _close(usual, _answer(setup, role, longer)[:, :count])
    return False


def _mixes(who: str, markov: bool) -> Finding:
    if not markov:
        return Finding.unsound(
            f"{who} answers differently for an episode alone, so its instances share state. "
            "Create what changes on self: a class attribute, a global or a default argument is "
            "one object for all instances"
        )
    return Finding.unsound(
        f"{who} answers differently for an observation alone, or among others. A batch holds many "
        "episodes: give sums, means and maxima an axis, and put a network in eval mode. If it "
        "remembers earlier steps, set `per_episode: true`, and take one observation per call"
    )


def _rare_noise(setup: Setup, role: Role, rows: Rows) -> int:
    """A noise under which one draw for the whole batch changes its answer. 0 if none is found."""
    policy = role.policy(setup)
    if not policy.family.markov:  # each episode has a call of its own
        return 0

    def generators() -> object:
        held = [found.instance for found in policy.user_objects()]
        return global_fingerprints(), generator_states(held)

    few = _subset(rows, np.linspace(0, len(rows["step"]) - 1, _ROWS_ALONE).astype(int))
    begin_batch(Noise(setup.config.seed, few["episode"][:1]), policy)  # as scoring will
    seeded, usual = generators(), _answer(setup, role, few)
    noises = range(2, _AGEING_CALLS) if generators() != seeded else ()
    return next((n for n in noises if not _same(usual, _answer(setup, role, few, n))), 0)


def _memory(who: str, markov: bool, kept: list[str]) -> Finding:
    remedy = (
        "All running episodes share that memory. Set `per_episode: true` beside its `class`, "
        "which gives each episode an instance of its own, called with one observation and no "
        "batch axis"
        if markov
        else "Its reset() must clear all that an episode leaves behind, and keep it on self"
    )
    return Finding.unsound(
        f"{who} has a memory: the same observations got another answer later.{keeps(kept)} {remedy}"
    )


def _entropy(who: str, has_pscore: bool) -> Finding:
    if has_pscore:
        return Finding.unsound(
            f"{who} is not deterministic: the same observations gave two answers, so the logged "
            "pscore is not the action's probability. Return the probabilities or scores without "
            "sampling, put a network in eval mode, and leave exploration to a policy such as "
            "epsilon_greedy"
        )
    return Finding.unrepeatable(
        f"{who} is not deterministic: in two runs with one seed, action differs. The data is "
        "sound, but cannot be rebuilt. To repeat it, draw from a generator that the code holds",
        ["action"],
    )


def _draws(setup: Setup, role: Role, who: str, rows: Rows, noise: int) -> Iterator[Finding]:
    """It draws from a generator that we seed. That is sound only where no pscore is logged."""
    family = role.policy(setup).family
    if family.has_pscore:
        yield _entropy(who, has_pscore=True)
    elif family.markov:
        copies = _subset(rows, np.zeros(_AGEING_ROWS, int))
        noises = {noise, *range(_ROWS_ALONE)}
        answers = np.array([_answer(setup, role, copies, one) for one in noises])
        if not np.ptp(answers, axis=2).any() and np.ptp(answers, axis=0).any():
            yield Finding.unsound(
                f"{who} gives a whole batch of episodes the same noise. Draw a value for each "
                "observation, or leave the noise to a policy such as gaussian"
            )
