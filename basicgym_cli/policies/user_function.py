"""Calling the user's policy: on a batch, or on one observation with an instance per episode."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.contracts import Carry, Component, Inputs, UserObject
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import USER_FAILURES, ConfigError, UserCodeError, blaming, under
from basicgym_cli.core.run_mode import ON_ARRAYS, PER_SAMPLE
from basicgym_cli.core.spaces import nest
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.usercode.loader import Code, Loader, construct, name_of
from basicgym_cli.usercode.results import numbers
from basicgym_cli.usercode.seeding import generators_in, reseed


class UserFunction(Component):
    """A function of a batch of observations, or an instance that is called like one."""

    own_mode = ON_ARRAYS
    markov = True

    def __init__(self, code: Code, spec: EnvSpec, loader: Loader) -> None:
        with under("class"):
            self._found = code.load(loader)
        is_class = isinstance(self._found, type)
        self.function = construct(self._found, code.args) if is_class else self._found
        self._args = {} if is_class else code.args
        self._spec, self.name = spec, name_of(self._found)
        if not callable(self.function):
            raise ConfigError(f"{self.name} must be a function, or a class with __call__", "class")
        self._generators = generators_in(self.function)

    def user_objects(self) -> list[UserObject]:
        return [UserObject(self.name, self.function)]

    def begin_batch(self, noise: Noise) -> None:
        reseed(self._generators, noise.entropy(streams.POLICY_CODE, lanes=1)[0])

    def start(self, noise: Noise) -> Carry:
        return ()

    def remember(self, carry: Carry, action: Array, reward: Array) -> None:
        """As `Base.remember`."""

    def outputs(self, inputs: Inputs) -> list[Array]:
        """One array, or a mean and a standard deviation; each float64 (lane, action size)."""
        batch = nest(self._spec.observation_space, iter(self._copies(inputs)))
        with blaming(f"{self.name}, given a batch of {inputs.lanes} observations,"):
            result = self.function(batch, **self._args)
        return self._checked(result, (inputs.lanes, self._spec.actions.size))

    def _copies(self, inputs: Inputs) -> list[Array]:
        return [part.copy() for part in features.by_row(self._spec.fields, inputs.obs)]

    def _checked(self, result: Any, shape: tuple[int, ...]) -> list[Array]:
        actions = self._spec.actions
        each = "action" if actions.discrete else "action dimension"
        who = f"{self.name}, which owes a number per observation and {each},"

        def shaped(values: Any) -> Array:
            is_flat = actions.size == 1 and getattr(values, "ndim", 0) == len(shape) - 1
            wanted = shape[:-1] if is_flat and not isinstance(values, list) else shape
            return numbers(who, values, wanted).astype(np.float64).reshape(shape)

        is_pair = isinstance(result, tuple) and len(result) == 2 and not actions.discrete
        if not (is_pair and np.prod(np.shape(result[0])) == np.prod(shape)):
            return [shaped(result)]
        mean, std = result
        if np.shape(std) in ((), (actions.size,), (1, actions.size)):  # the same in every state
            std = numbers(self.name, std, tuple(np.shape(std))).reshape(-1) + np.zeros(shape)
        return [shaped(mean), shaped(std)]


class PerEpisodeFunction(UserFunction):
    """Each running episode has an instance of its own, which the carry holds."""

    own_mode = replace(PER_SAMPLE, keeps_instances=True)
    markov = False

    def __init__(self, code: Code, spec: EnvSpec, loader: Loader) -> None:
        super().__init__(code, spec, loader)
        if callable(self._found) and hasattr(self._found, "__code__"):
            raise ConfigError(
                f"{self.name} is a function, which has nowhere to keep an episode's memory; "
                "write a class with reset() and __call__(obs)",
                "per_episode",
            )
        self._code = code
        self._pool: list[tuple[Any, list[Any]]] = []  # instances, each with its generators

    def user_objects(self) -> list[UserObject]:
        return [UserObject(self.name, self._pool[0][0] if self._pool else self.function)]

    def _new(self) -> tuple[Any, list[Any]]:
        if isinstance(self._found, type):
            instance = construct(self._found, self._code.args)
        else:
            with blaming(f"copying {self.name}"):
                instance = copy.deepcopy(self._found)
        return instance, generators_in(instance)

    def start(self, noise: Noise) -> Carry:
        lanes, resets = len(noise.episodes), hasattr(self.function, "reset")
        if not resets:  # then only a new instance has no past
            self._pool.clear()
        self._pool += [self._new() for _ in range(lanes - len(self._pool))]
        instances = np.empty(lanes, object)
        for lane, words in enumerate(noise.entropy(streams.POLICY_CODE)):
            instances[lane], generators = self._pool[lane]
            reseed(generators, words)
        if resets:
            self._each(instances, "reset", lambda instance, lane: instance.reset())
        return (instances,)

    def _each(self, instances: Array, method: str, call: Any) -> list[Any]:
        results: list[Any] = []
        try:
            for lane, instance in enumerate(instances):
                results.append(call(instance, lane))
        except USER_FAILURES as error:
            raise UserCodeError.raised(f"{self.name}.{method}", error, len(results)) from error
        return results

    def outputs(self, inputs: Inputs) -> list[Array]:
        parts, space, size = (
            self._copies(inputs),
            self._spec.observation_space,
            self._spec.actions.size,
        )

        def ask(instance: Any, lane: int) -> list[Array]:
            result = instance(nest(space, (part[lane] for part in parts)), **self._args)
            if getattr(result, "shape", None) == (1, size):  # as a network gives a batch of one
                result = result[0]
            return self._checked(result, (size,))

        answers = self._each(inputs.carry[0], "__call__", ask)
        return [np.array(values) for values in zip(*answers, strict=False)]

    def remember(self, carry: Carry, action: Array, reward: Array) -> None:
        if hasattr(self.function, "observe"):
            actions = self._spec.actions
            taken = action.tolist() if actions.discrete else actions.clip(action).T.copy()
            paid = reward.tolist()
            self._each(carry[0], "observe", lambda own, lane: own.observe(taken[lane], paid[lane]))
