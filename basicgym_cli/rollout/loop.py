"""The only episode loop. It serves generation, ground truth and replay."""

from collections.abc import Sequence

import numpy as np

from basicgym_cli.core import limits
from basicgym_cli.core.contracts import (
    BatchEnv,
    Carry,
    Component,
    Inputs,
    Policy,
    RepeatBatch,
)
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError, UserCodeError
from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.rollout.tape import LENGTH, STAY, TERMINATED, TRUNCATED, Tape
from basicgym_cli.usercode.seeding import global_generators, reseed


def most_steps(spec: EnvSpec) -> int:
    """The most steps that an episode can have. Without a declared limit, more are an error."""
    in_memory = limits.ENDLESS_BYTES // row_bytes(spec.fields) + 1
    return spec.horizon or min(limits.ENDLESS_STEPS, in_memory)


def endless(steps: int) -> ConfigError:
    message = f"the env has no time limit, and an episode was still running after {steps:,} steps"
    return ConfigError(f"{message}; set max_steps", "max_steps")


def begin_batch(noise: Noise, *components: Component) -> None:
    """Make what Python code draws a function of the batch, not of what ran before it."""
    for component in components:
        component.begin_batch(noise)
    reseed(global_generators(), noise.entropy(streams.GLOBALS, lanes=1)[0])


def locate(
    error: UserCodeError, episodes: Sequence[int] | Array, steps: Sequence[int] | Array
) -> None:
    """Add the episode and step to an error from the lanes (or rows) that these describe."""
    lane = error.lane if len(episodes) > 1 else 0
    where = f"episode {episodes[lane or 0]}, step {steps[lane or 0]}"
    error.args = (f"{error} ({'in the batch from' if lane is None else 'at'} {where})",)


def only_lanes(arrays: Carry, keep: Array) -> Carry:
    return tuple(
        [
            only_lanes(part, keep) if isinstance(part, tuple) else part.take(keep, -1)
            for part in arrays
        ]
    )


@kernel
def _note_ends(terminated: Array, truncated: Array, lanes: Array, length: int, ends: Array) -> int:
    ended = 0
    for i in range(len(lanes)):
        if (terminated[i] | truncated[i]) and ends[LENGTH, lanes[i]] == 0:
            ends[LENGTH, lanes[i]] = length
            ends[TERMINATED, lanes[i]], ends[TRUNCATED, lanes[i]] = terminated[i], truncated[i]
            ended += 1
    return ended


@kernel
def _note_leavers(lanes: Array, length: int, ends: Array, keep: Array) -> None:
    """Note how long the finished lanes stayed, and fill `keep` with the places of the others."""
    kept = 0
    for i in range(len(lanes)):
        if ends[LENGTH, lanes[i]]:
            ends[STAY, lanes[i]] = length
        else:
            keep[kept] = i
            kept += 1


def roll(
    env: BatchEnv,
    policy: Policy,
    seed: int | None,
    episodes: range,
    tape: Tape,
    cut: int | None = None,
) -> None:
    """Run these episodes side by side onto `tape`. `cut` stops them early, for a trial."""
    noise = Noise(seed, np.arange(episodes.start, episodes.stop))
    try:
        _roll_once(env, policy, noise, tape, cut)
    except UserCodeError as error:
        locate(error, noise.episodes, [noise.step] * len(noise.episodes))
        raise
    except RepeatBatch:
        roll(env, policy, seed, episodes, tape, cut)


def _roll_once(env: BatchEnv, policy: Policy, noise: Noise, tape: Tape, cut: int | None) -> None:
    spec, compiled = env.spec, (env.mode & policy.mode).batch_invariant
    if not compiled:
        begin_batch(noise, env, policy)
    running = len(noise.episodes)
    lanes: Array = np.arange(running)
    never = np.zeros(running, np.bool_)
    ends = np.zeros((4, running), np.int64)
    state, obs, mask, start_info = env.reset(noise)
    carry = policy.start(noise)
    tape.begin(obs)
    most, wants_state = most_steps(spec), "state" in tape.names
    clips = policy.family.leaves_bounds
    for length in range(1, min(most, cut or most) + 1):
        before = env.visible_state(state).copy() if wants_state else None
        distribution = policy.distribution(Inputs(obs, mask, carry))
        action, pscore, extras = distribution.sample(noise)
        step = env.step(state, spec.actions.clip(action) if clips else action, noise)
        policy.remember(carry, distribution, action, step.reward)
        known = {"state": before, "mask": mask, "start_info": start_info if length == 1 else None}
        tape.add(step, action=action, pscore=pscore, **known, **extras)
        obs, mask, noise.step = step.obs, step.mask, length
        truncated = never if step.truncated is None else step.truncated
        ended = _note_ends(step.terminated, truncated, lanes, length, ends)
        running -= ended
        if not running:
            break
        # Packing the lanes costs as much as a compiled step, so those wait until it pays.
        if ended and (not compiled or running * 8 < len(lanes) * 7):
            keep = np.empty(running, np.int64)
            _note_leavers(lanes, length, ends, keep)
            by_lane = lanes, noise.episodes, state, obs, carry
            lanes, noise.episodes, state, obs, carry = only_lanes(by_lane, keep)
            mask = None if mask is None else mask.take(keep, axis=1)
    if running and length == most and not spec.horizon:
        raise endless(most)
    ends[STAY, lanes] = length
    ends[LENGTH, ends[LENGTH] == 0] = length
    ends[TRUNCATED] |= ends[LENGTH] == spec.time_limit
    tape.finish(ends)
    if not compiled:
        env.end_batch()
