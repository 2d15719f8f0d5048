"""Foreign envs as lanes: one instance per lane, each episode seeded on its own."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from basicgym_cli.core.contracts import Base, BatchEnv, RepeatBatch, Start, Step
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import USER_FAILURES, ConfigError, UserCodeError, blaming
from basicgym_cli.core.run_mode import PER_SAMPLE
from basicgym_cli.envs.adapters.drivers import Driver
from basicgym_cli.envs.adapters.observations import ObservationCopier
from basicgym_cli.envs.params import EnvRequest
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.usercode.results import finite, numbers
from basicgym_cli.usercode.seeding import global_fingerprints, global_generators, reseed, same_world


class Foreign(BatchEnv):
    """A lane's state is the number of its instance.

    Lanes take turns, so a global generator would tie each episode to its neighbours. Seeding those
    before every call costs more than a cheap env's step. So the first batch runs without, and if
    it moved a global generator it is repeated, and from then on that generator is seeded each time.
    """

    own_mode = replace(PER_SAMPLE, keeps_instances=True)

    def __init__(
        self,
        make: Callable[[], Driver],
        request: EnvRequest,
        expert: Callable[[], Base] | None = None,
    ) -> None:
        self._make, self._expert = make, expert
        self._drivers: list[Driver] = []
        self._shared: list[Any] = []
        with same_world(), blaming("building the env"):
            first = make()
        with blaming(f"reading the spaces of {first.name}"):
            self.spec = EnvSpec(
                *first.spaces(),
                time_limit=request.max_steps or first.time_limit,
                expected_reward=None,
                has_info=request.info,
            )
            first.close()
        self._copier = ObservationCopier(self.spec.observation_space, self.spec.fields)
        self._name, self._first_env = first.name, first.env

    def _new_driver(self) -> Driver:
        with same_world(), blaming("building the env"):
            driver = self._make()
        if self.spec.time_limit:
            driver.set_time_limit(self.spec.time_limit)
        return driver

    def expert(self) -> Base:
        return self._expert() if self._expert else super().expert()

    def close(self) -> None:
        drivers, self._drivers = self._drivers, []
        with blaming(f"{self._name}.close"):
            for driver in drivers:
                driver.close()

    def begin_batch(self, noise: Noise) -> None:
        while len(self._drivers) < len(noise.episodes):
            self._drivers.append(self._new_driver())
            if self._drivers[-1].env is self._first_env:
                raise ConfigError("the factory must build a new env on each call", "env", "class")

    def end_batch(self) -> None:
        states = zip(global_generators(), global_fingerprints(), self._before, strict=False)
        moved = [generator for generator, now, before in states if now != before]
        newly = [generator for generator in moved if generator not in self._shared]
        self._shared = [g for g in global_generators() if g in self._shared or g in newly]
        if newly:
            self.close()
            raise RepeatBatch

    def reset(self, noise: Noise, start: Array | None = None) -> Start:
        self._before = global_fingerprints()
        lanes, who = len(noise.episodes), f"{self._name}.reset"
        buffers, store = self._copier.begin(who, lanes)
        own, shared = noise.entropy(streams.ENV_CODE), noise.entropy(streams.START)
        lane = 0
        try:
            for lane, seed in enumerate(noise.reset_seeds()):
                reseed(self._drivers[lane].generators, own[lane])
                self._seed_shared(shared[lane])
                store(lane, self._drivers[lane].reset(seed))
        except USER_FAILURES as error:
            raise UserCodeError.raised(who, error, lane) from error
        self._steps = [driver.step for driver in self._drivers]
        return Start(np.arange(lanes)[None], self._copier.finish(who, buffers))

    def _seed_shared(self, words: list[int]) -> None:
        # Each by itself, so that its stream does not depend on which others are in use.
        for generator in self._shared:
            reseed([generator], [words[0] ^ len(type(generator).__name__), *words[1:]])

    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        lanes, who, steps = state.shape[1], f"{self._name}.step", self._steps
        buffers, store = self._copier.begin(who, lanes)
        shared = noise.entropy(streams.TRANSITION) if self._shared else None
        infos = np.empty(lanes, object) if self.spec.has_info else None
        rewards, ends = [], np.zeros((2, lanes), np.bool_)
        lane = 0
        try:
            for lane, (slot, move) in enumerate(
                zip(state[0].tolist(), self.spec.actions.native(action), strict=True)
            ):
                if shared:
                    self._seed_shared(shared[lane])
                obs, reward, terminated, truncated, info = steps[slot](move)
                store(lane, obs)
                plain = type(reward) is float or isinstance(reward, float | int)
                rewards.append(reward if plain else float(numbers(f"{who}'s reward", reward, ())))
                if terminated or truncated:
                    ends[:, lane] = bool(terminated), bool(truncated)
                if infos is not None:
                    infos[lane] = copy.deepcopy(info)
        except USER_FAILURES as error:
            raise UserCodeError.raised(who, error, lane) from error
        reward = finite(f"{who}'s reward", np.array(rewards, np.float64))
        return Step(self._copier.finish(who, buffers), reward, ends[0], None, ends[1], infos)
