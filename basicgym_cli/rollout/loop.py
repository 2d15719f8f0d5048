"""The only episode loop. It serves generation, ground truth and replay."""

from collections.abc import Sequence

import numpy as np

from basicgym_cli.core import limits
from basicgym_cli.core.contracts import BatchEnv, Policy, fewest_lanes
from basicgym_cli.core.errors import ConfigError, UserCodeError
from basicgym_cli.core.spaces import Field
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.rollout.tape import LENGTH, STAY, TERMINATED, TRUNCATED, Tape
from basicgym_cli.usercode.seeding import global_generators, reseed


def declared_horizon(env: BatchEnv) -> int | None:
    return min((steps for steps in (env.time_limit, env.longest) if steps), default=None)


def horizon(env: BatchEnv) -> int:
    """The most steps that an episode can have. Without a declared limit, more are an error."""
    step_bytes = sum(field.nbytes for field in env.fields)
    return declared_horizon(env) or min(
        limits.ENDLESS_STEPS, limits.ENDLESS_BYTES // step_bytes + 1
    )


def endless(steps: int) -> ConfigError:
    message = f"the env has no time limit, and an episode was still running after {steps:,} steps"
    return ConfigError(f"{message}; set max_steps", "max_steps")


def prepare_user_code(noise: Noise, *components: BatchEnv | Policy) -> None:
    """Make what Python code draws a function of the batch, not of what ran before it."""
    for component in components:
        component.reseed(noise)
    reseed(global_generators(), noise.entropy(streams.GLOBALS, lanes=1)[0])


def place(
    error: UserCodeError, episodes: Sequence[int] | Array, steps: Sequence[int] | Array
) -> None:
    """Add the episode and step to an error from the lanes (or rows) that these describe."""
    lane = error.lane if len(episodes) > 1 else 0
    where = f"episode {episodes[lane or 0]}, step {steps[lane or 0]}"
    error.args = (f"{error} ({'in the batch from' if lane is None else 'at'} {where})",)


@kernel
def _note_ends(terminated: Array, truncated: Array, lanes: Array, length: int, ends: Array) -> int:
    ended = 0
    for i in range(len(lanes)):
        if (terminated[i] | truncated[i]) and ends[LENGTH, lanes[i]] == 0:
            ends[LENGTH, lanes[i]] = length
            ends[TERMINATED, lanes[i]], ends[TRUNCATED, lanes[i]] = terminated[i], truncated[i]
            ended += 1
    return ended


def roll(
    env: BatchEnv,
    policy: Policy,
    seed: int | None,
    episodes: range,
    tape: Tape,
    cut: int | None = None,
) -> None:
    """Run these episodes side by side onto `tape`. `cut` stops them early, for a trial."""
    while True:
        noise = Noise(seed, np.arange(episodes.start, episodes.stop))
        try:
            _roll_once(env, policy, noise, tape, cut)
        except UserCodeError as error:
            place(error, noise.episodes, [noise.step] * len(noise.episodes))
            raise
        if not env.must_repeat():
            return


def _roll_once(env: BatchEnv, policy: Policy, noise: Noise, tape: Tape, cut: int | None) -> None:
    compiled = fewest_lanes(env, policy) is None
    if not compiled:
        prepare_user_code(noise, env, policy)
    running = len(noise.episodes)
    lanes: Array = np.arange(running)
    never = np.zeros(running, np.bool_)
    ends = np.zeros((4, running), np.int64)
    state, obs = env.reset(noise)
    tape.begin(obs)
    most, wants_state = horizon(env), "state" in tape.names
    for length in range(1, min(most, cut or most) + 1):
        before = env.visible_state(state).copy() if wants_state else None
        action, pscore = policy.act(obs, noise)
        step = env.step(state, env.actions.clip(action) if policy.leaves_bounds else action, noise)
        tape.add(before, action, pscore, step)
        obs = step.obs
        noise.step = length
        truncated = never if step.truncated is None else step.truncated
        ended = _note_ends(step.terminated, truncated, lanes, length, ends)
        running -= ended
        if not running:
            break
        # Packing the lanes costs as much as a compiled step, so those wait until it pays.
        if ended and (not compiled or running * 8 < len(lanes) * 7):
            ends[STAY, lanes] = length
            keep = np.flatnonzero(ends[LENGTH].take(lanes) == 0)
            lanes, noise.episodes = lanes.take(keep), noise.episodes.take(keep)
            state = state.take(keep, axis=1)
            obs = tuple(part.take(keep, axis=1) for part in obs)
    if running and length == most and not declared_horizon(env):
        raise endless(most)
    ends[STAY, lanes] = length
    ends[LENGTH, ends[LENGTH] == 0] = length
    ends[TRUNCATED] |= ends[LENGTH] == env.time_limit
    tape.finish(ends)


def taped_fields(env: BatchEnv, policy: Policy, record: Sequence[str]) -> list[Field]:
    """What a tape must keep for a dataset's rows."""
    fields = [*env.fields, env.actions.field, Field("reward", (), "float64")]
    fields += [Field("pscore", (), "float64")] if policy.has_pscore else []
    extras = {
        "state": env.state_field,
        "expected_reward": Field("expected_reward", (), "float64"),
        "info": Field("info", (), "object") if env.has_instances else None,
    }
    return fields + [field for name, field in extras.items() if field and name in record]
