"""The loop, the tape and scoring, on an env and a policy whose every value can be foretold."""

import numpy as np
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import BatchEnv, Policy, Start, Step
from basicgym_cli.core.distribution import Family
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.run_mode import COMPILED, PER_SAMPLE
from basicgym_cli.core.spaces import Field
from basicgym_cli.policies.distributions.simple import Point
from basicgym_cli.rollout.columns import taped_fields
from basicgym_cli.rollout.loop import roll
from basicgym_cli.rollout.scoring import score
from basicgym_cli.rollout.tape import Tape

LENGTHS = st.lists(st.integers(1, 12), min_size=1, max_size=200)


class Scripted(BatchEnv):
    """Observes (episode, step), pays their sum, and ends each episode at its given length."""

    def __init__(self, lengths, mode=COMPILED):
        self.lengths, self.own_mode = np.array(lengths), mode
        actions = Actions(spaces.Box(0, 1e6, (1,)))
        self.spec = EnvSpec(spaces.Box(0, 999, (2,), np.int64), actions, time_limit=10)

    def reset(self, noise, start=None):
        state = np.array([noise.episodes, 0 * noise.episodes])
        return Start(state, (state.copy(),))

    def step(self, state, action, noise):
        reward = state.sum(axis=0).astype(float)
        state[1] += 1
        return Step((state.copy(),), reward, state[1] >= self.lengths[state[0]], None)


class Bookkeeper(Policy):
    """Its action is the return so far."""

    family = Family("point", "point", ("center",), markov=False)

    def start(self, noise):
        return (np.zeros((1, len(noise.episodes))),)

    def distribution(self, inputs):
        return Point(inputs.carry[0].astype(np.float32))

    def remember(self, carry, used, action, reward):
        carry[0][0] += reward


@given(LENGTHS, st.sampled_from([COMPILED, PER_SAMPLE]), st.integers(0, 199))
def test_steps_come_back_in_episode_order_with_their_own_carry(lengths, mode, cut):
    env, policy, count = Scripted(lengths, mode), Bookkeeper(), len(lengths)
    tape = Tape(taped_fields(env.spec, policy, []))
    roll(env, policy, 0, range(count), tape)
    parts = [tape.read(part)[0] for part in (range(count)[:cut], range(count)[cut:]) if part]
    rows = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    episode, step = np.array([(e, t) for e, n in enumerate(lengths) for t in range(min(n, 10))]).T
    np.testing.assert_array_equal([rows["episode"], rows["step"]], [episode, step])
    np.testing.assert_array_equal(rows["obs"], [episode, step])
    np.testing.assert_array_equal(rows["next_obs"], [episode, step + 1])
    np.testing.assert_array_equal(rows["terminated"], step + 1 == np.array(lengths)[episode])
    np.testing.assert_array_equal(rows["truncated"], step == 9)
    so_far = episode * step + step * (step - 1) / 2
    np.testing.assert_array_equal(rows["action"][0], so_far)
    policy.own_mode = mode
    np.testing.assert_array_equal(score(policy, env.spec, rows, 0)["center"][0], so_far)


@given(LENGTHS)
def test_discounted_sums_stop_at_each_episodes_end(lengths):
    tape = Tape([Field("reward", (), "float64")])
    roll(Scripted(lengths), Bookkeeper(), 0, range(len(lengths)), tape)
    expected = [sum((e + t) / 2**t for t in range(min(n, 10))) for e, n in enumerate(lengths)]
    assert tape.discounted_sums(0.5).tolist() == expected
