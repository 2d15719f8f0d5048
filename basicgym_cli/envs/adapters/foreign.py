"""Foreign envs as lanes: one instance per lane, each episode seeded on its own."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from basicgym_cli.core.contracts import Base, BatchEnv, RepeatBatch, Start, Step, UserObject
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import USER_FAILURES, UserCodeError, blaming
from basicgym_cli.core.run_mode import PER_SAMPLE, PER_SAMPLE_LANES
from basicgym_cli.envs.adapters.drivers import Driver
from basicgym_cli.envs.adapters.info import copy_of_info, copy_of_start_info
from basicgym_cli.envs.adapters.instances import Instances
from basicgym_cli.envs.adapters.masks import MaskReader, refuse_dead_ends
from basicgym_cli.envs.adapters.observations import ObservationCopier
from basicgym_cli.envs.request import EnvRequest
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.usercode.results import finite, numbers
from basicgym_cli.usercode.seeding import global_fingerprints, global_generators, reseed

_NUMBERS = (int, float, np.floating, np.integer)
_NO_MASK = np.ones(0, np.bool_)


class Foreign(BatchEnv):
    """A lane's state is the number of its instance.

    Lanes take turns, so a global generator would tie each episode to its neighbours. Seeding those
    before every call costs more than a cheap env's step. So the first batch runs without, and if
    it moved a global generator it is repeated, and from then on that generator is seeded each time.
    """

    def __init__(
        self,
        make: Callable[[], Driver],
        request: EnvRequest,
        expert: Callable[[], Base] | None = None,
        masked: bool = False,
    ) -> None:
        self._expert, self._info_keys = expert, request.info_keys
        self._shared: list[Any] = []
        self._separate = False
        self._instances = instances = Instances(make)
        self._name = instances.first.name
        with blaming(f"reading the spaces of {self._name}"):
            observations, actions = instances.first.spaces()
            time_limit = instances.first.own_time_limit()
        self.spec = EnvSpec(
            observations,
            actions,
            time_limit=request.max_steps or time_limit,
            expected_reward=None,
            has_info=request.info,
            masked=masked,
        )
        self._masks = MaskReader(self._name, actions) if masked else None
        instances.start(self.spec.time_limit, keep=request.checked)
        self.own_mode = replace(
            PER_SAMPLE,
            keeps_instances=True,
            most_instances=instances.most,
            builds_slowly=instances.is_slow,
        )
        self._make_copiers(1)

    def _make_copiers(self, lanes: int) -> None:
        space, fields = self.spec.observation_space, self.spec.fields
        self._at_reset = ObservationCopier(f"{self._name}.reset", space, fields, lanes)
        self._at_step = ObservationCopier(f"{self._name}.step", space, fields, lanes)

    def expert(self) -> Base:
        return self._expert() if self._expert else super().expert()

    def close(self) -> None:
        self._instances.close()

    def _are_many_as_new(self) -> bool:
        """A few are quicker built again than looked through."""
        return len(self._instances.drivers) >= PER_SAMPLE_LANES and self.is_as_new()

    def renew(self) -> None:
        if not (self._instances.is_costly or self._are_many_as_new()):
            self.close()

    def traces(self, known: Collection[str] = ()) -> set[str]:
        traces, drivers = self._instances.traces, self._instances.drivers
        if traces is None:
            return set()
        envs = [] if self._are_many_as_new() else [driver.env for driver in drivers]
        return traces.in_instances(envs, known) | traces.in_classes().difference(known)

    def is_as_new(self) -> bool:
        return self._instances.are_as_new()

    def keeps_episodes_apart(self) -> bool:
        self._instances.provide(1)  # only a second instance shows what they all hold
        return not self._instances.draws_in_common

    def user_objects(self) -> list[UserObject]:
        drivers = self._instances.drivers
        return [UserObject(self._name, drivers[0].env if drivers else None)]

    def separate_noise(self, on: bool) -> None:
        self._separate = on

    def begin_batch(self, noise: Noise) -> None:
        self._instances.provide(len(noise.episodes))
        if len(noise.episodes) > self._at_step.lanes:
            self._make_copiers(len(noise.episodes))

    def end_batch(self) -> None:
        if not self._separate:  # or we have moved the common generators ourselves
            self._instances.end_steps()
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
        own, store = noise.entropy(streams.ENV_CODE), self._at_reset.store
        shared = noise.entropy(streams.START) if self._shared else None
        infos = np.empty(lanes, object) if self.spec.has_info else None
        drivers, lane, legal = self._instances.drivers, 0, self._all_legal(lanes)
        try:
            for lane, seed in enumerate(noise.reset_seeds()):
                reseed(drivers[lane].generators, own[lane])
                if shared:
                    self._seed_shared(shared[lane])
                obs, info = drivers[lane].reset(seed)
                store(lane, obs)
                if self._masks:
                    legal[lane] = self._masks.read(drivers[lane], obs, info)
                if infos is not None:
                    infos[lane] = copy_of_start_info(info, self._info_keys)
        except USER_FAILURES as error:
            raise UserCodeError.raised(who, error, lane) from error
        self._instances.begin_steps()
        self._steps = [driver.step for driver in drivers]
        return Start(np.arange(lanes)[None], self._at_reset.take(lanes), self._mask(legal), infos)

    def _all_legal(self, lanes: int) -> Array:
        return np.ones((lanes, self.spec.actions.size), np.bool_) if self._masks else _NO_MASK

    def _mask(self, legal: Array) -> Array | None:
        return refuse_dead_ends(self._masks.who, legal) if self._masks else None

    def _seed_shared(self, words: list[int]) -> None:
        # Each by itself, so that its stream does not depend on which others are in use.
        for generator in self._shared:
            reseed([generator], [words[0] ^ len(type(generator).__name__), *words[1:]])

    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        lanes, who, steps = state.shape[1], f"{self._name}.step", self._steps
        store, moves = self._at_step.store, self.spec.actions.native(action)
        common = self._instances.common if self._separate else []
        shared = noise.entropy(streams.TRANSITION) if self._shared or common else None
        infos = np.empty(lanes, object) if self.spec.has_info else None
        rewards, ends, cuts = [], np.zeros(lanes, np.bool_), np.zeros(lanes, np.bool_)
        lane, masks, legal = 0, self._masks, self._all_legal(lanes)
        try:
            for lane, slot in enumerate(state[0].tolist()):
                if shared:
                    self._seed_shared(shared[lane])
                    reseed(common, shared[lane][::-1])
                obs, reward, terminated, truncated, info = steps[slot](moves[lane])
                store(lane, obs)
                plain = type(reward) is float or isinstance(reward, _NUMBERS)
                rewards.append(reward if plain else _one_number(who, reward))
                if terminated or truncated:
                    ends[lane], cuts[lane] = bool(terminated), bool(truncated)
                elif masks:
                    legal[lane] = masks.read(self._instances.drivers[slot], obs, info)
                if infos is not None:
                    infos[lane] = copy_of_info(info, self._info_keys)
        except USER_FAILURES as error:
            raise UserCodeError.raised(who, error, lane) from error
        reward = finite(f"{who}'s reward", np.array(rewards, np.float64))
        return Step(self._at_step.take(lanes), reward, ends, None, cuts, infos, self._mask(legal))


def _one_number(who: str, reward: Any) -> float:
    if isinstance(reward, np.ndarray | list | tuple) and np.size(reward) > 1:
        raise UserCodeError(
            f"{who}'s reward has shape {np.shape(reward)}, not one number. To log a weighted sum, "
            "add `wrappers: [{class: WeightedReward, args: {weights: [...]}}]` to env"
        )
    if isinstance(reward, dict):
        raise UserCodeError(
            f"{who}'s reward is a dict, not one number. To combine its values, add "
            "`wrappers: [{class: TransformReward, args: {func: file.py:name}}]` to env"
        )
    return float(numbers(f"{who}'s reward", reward, ()))
