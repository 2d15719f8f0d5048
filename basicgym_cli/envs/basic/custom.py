"""The user's transition and reward classes behind BasicEnv's batched steps."""

from typing import Any

import numpy as np

from basicgym_cli.core.contracts import Base, Component, Inputs, UserObject
from basicgym_cli.core.errors import USER_FAILURES, ConfigError, UserCodeError, blaming
from basicgym_cli.core.run_mode import ON_ARRAYS, PER_SAMPLE
from basicgym_cli.envs.basic.rules import Reward
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.usercode.loader import Code, Loader, construct, name_of
from basicgym_cli.usercode.results import finite, numbers, refuse_where
from basicgym_cli.usercode.seeding import generators_in, reseed


def _depth(instance: Any, method: str) -> int | None:
    """How far up the class tree a method is, leaving out our base classes and scope-rl's."""
    for depth, kind in enumerate(type(instance).__mro__):
        if method in vars(kind):
            is_stock = kind.__module__ in (
                "basicgym_cli.envs.basic.bases",
                "basicgym.envs.simulator.base",
            )
            return None if is_stock else depth
    return None


class UserClass(Component):
    decides: str  # the column

    def __init__(
        self, code: Code, loader: Loader, offered: dict[str, Any], single: str, batch: str
    ) -> None:
        found = code.load(loader)
        self.instance = construct(found, code.args, **offered) if isinstance(found, type) else found
        self.name = name_of(self.instance)
        single_depth, batch_depth = _depth(self.instance, single), _depth(self.instance, batch)
        if single_depth is None and batch_depth is None:
            raise ConfigError(f"{self.name} must be a class with a method {single} or {batch}")
        # A subclass that rewrites the per-sample method must not get its parent's batch one.
        self._batched = batch_depth is not None and (
            single_depth is None or batch_depth <= single_depth
        )
        self.method = batch if self._batched else single
        self.replaced = single if self._batched and single_depth is not None else None
        self.own_mode = ON_ARRAYS if self._batched else PER_SAMPLE
        getattr(self.instance, "random_", None)  # ours is created on first use
        self._generators = generators_in(self.instance)

    def user_objects(self) -> list[UserObject]:
        return [UserObject(self.name, self.instance, self.decides)]

    def contradiction(self, state: Array, action: Array, shape: tuple[int, ...]) -> str | None:
        """How the batch method disagrees with the per-sample one, if neither draws noise."""
        if not self.replaced:
            return None
        batch, again = (self.call(state, action, shape) for _ in range(2))
        try:
            single, twice = (self.call_each(self.replaced, state, action, shape) for _ in range(2))
        except UserCodeError:  # it never runs, so it may be a stub
            return None
        is_noisy = not (np.array_equal(batch, again) and np.array_equal(single, twice))
        if is_noisy or np.allclose(batch, single, 1e-4, 1e-5):
            return None
        return (
            f"{self.name}.{self.method} disagrees with {self.name}.{self.replaced}, by up to "
            f"{np.abs(batch - single).max():.3g}. Only the batch method runs: mend it, or delete "
            "the one that is wrong"
        )

    def fresh_noise(self, noise: Noise, salt: int) -> None:
        first, *rest = noise.entropy(streams.ENV_CODE, lanes=1)[0]
        reseed(self._generators, [first ^ salt, *rest])

    def call(self, state: Array, action: Array, shape: tuple[int, ...]) -> Array:
        """The main method's results, shaped (lane, *shape)."""
        if not self._batched:
            return self.call_each(self.method, state, action, shape)
        who = f"{self.name}.{self.method}"
        with blaming(who):
            result = getattr(self.instance, self.method)(state.T.copy(), action.T.copy())
        return finite(who, numbers(who, result, (state.shape[1], *shape)).astype(np.float64))

    def call_each(self, name: str, state: Array, action: Array, shape: tuple[int, ...]) -> Array:
        method, who = getattr(self.instance, name), f"{self.name}.{name}"
        out, lane = np.empty((state.shape[1], *shape)), 0
        try:
            for lane, (one_state, one_action) in enumerate(
                zip(state.T.copy(), action.T.copy(), strict=True)
            ):
                result = method(one_state, one_action)
                if shape:
                    clean = (
                        type(result) is np.ndarray
                        and result.shape == shape
                        and result.dtype.kind == "f"
                    )
                else:
                    clean = isinstance(result, float)
                out[lane] = result if clean else numbers(who, result, shape)
        except USER_FAILURES as error:
            raise UserCodeError.raised(who, error, lane) from error
        return finite(who, out)


class CustomTransition(UserClass):
    decides = "next_obs"

    def __init__(self, code: Code, loader: Loader, offered: dict[str, Any]) -> None:
        super().__init__(code, loader, offered, "step", "step_batch")

    def advance(self, state: Array, action: Array, noise: Noise) -> None:
        self.fresh_noise(noise, salt=0)
        state[:] = self.call(state, action, (len(state),)).T


class CustomReward(UserClass, Reward):
    decides = "reward"

    def __init__(self, code: Code, loader: Loader, offered: dict[str, Any]) -> None:
        super().__init__(code, loader, offered, "mean_reward_function", "mean_reward_batch")
        for name, default in (("reward_type", "continuous"), ("reward_std", 0)):
            own = getattr(self.instance, name, offered[name])
            if self.instance is code.reference and offered[name] not in (default, own):
                raise ConfigError(
                    f"the env's {name} is {offered[name]}, but this object's is {own}"
                )
        # As in scope-rl, the object's own settings come first.
        self.binary = getattr(self.instance, "reward_type", offered["reward_type"]) == "binary"
        self.std = getattr(self.instance, "reward_std", offered["reward_std"])
        self.mean_is_exact = _depth(self.instance, "sample_reward") is None
        if not self.mean_is_exact:
            self.own_mode = PER_SAMPLE

    def mean(self, state: Array, action: Array) -> Array:
        mean = self.call(state, action, ())
        if self.binary:
            problem = (
                f"{self.name}.{self.method} returned {{}}, "
                "but a binary reward's mean lies in [0, 1]"
            )
            refuse_where((mean < 0) | (mean > 1), mean, problem)
        return mean

    def sample(self, state: Array, action: Array, noise: Noise) -> tuple[Array, Array]:
        self.fresh_noise(noise, salt=1)
        if self.mean_is_exact:
            return super().sample(state, action, noise)
        return self.call_each("sample_reward", state, action, ()), self.mean(state, action)

    def expert(self, context: Array | None) -> Base:
        if context is None:
            raise ConfigError(
                "there is no expert for a custom reward with continuous actions; "
                "use a linear, d3rlpy or python base"
            )
        return _TryEachAction(self, context)


class _TryEachAction(Base):
    def __init__(self, reward: CustomReward, context: Array) -> None:
        self._reward, self._context, self.own_mode = reward, context, reward.mode

    def user_objects(self) -> list[UserObject]:
        return self._reward.user_objects()

    def begin_batch(self, noise: Noise) -> None:
        self._reward.fresh_noise(noise, salt=2)

    def scores(self, inputs: Inputs) -> Array:
        state = inputs.obs[0].astype(np.float64)
        options = (np.repeat(vector[:, None], state.shape[1], 1) for vector in self._context.T)
        return np.array([self._reward.mean(state, action) for action in options])
