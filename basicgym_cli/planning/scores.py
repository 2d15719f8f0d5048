"""Normalised scores: the two references, and the noise that gives a policy its `score`."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from basicgym_cli.config.model import Config
from basicgym_cli.core.errors import ConfigError, under
from basicgym_cli.dataset.models import Reference, References
from basicgym_cli.planning.setup import Builder, Job, Setup, identity, world_identity
from basicgym_cli.planning.truth import mean_return
from basicgym_cli.policies.params import PolicyParams
from basicgym_cli.policies.tunable import TunableParams

# Every number here decides solved values, and so rows.
_BUILT_IN_EPISODES, _FOREIGN_EPISODES = 20_000, 1000  # for a reference, and at most for a trial
_FIRST_TRIAL = 1 / 64  # of those
_PRECISION = 0.25  # in points: a trial's standard error, and how near is near enough
_TOLERANCE = 1.0  # in points: a miss above this is refused
_GRID, _HALVINGS = 16, 24


class Score(NamedTuple):
    points: float
    stderr: float


def _with_policy(job: Job, params: PolicyParams, as_target: bool = False) -> Job:
    """A job that is about this one policy. A target sees less than a behaviour under `hide`."""
    role = {"targets": {"policy": params}} if as_target else {"behavior": params, "targets": {}}
    return job._replace(config=job.config.model_copy(update=role | {"references": None}))


def reference_setups(builder: Builder, job: Job) -> dict[str, Setup]:
    """`low` and `high`, each as the behaviour. Empty if the config wants no scores."""
    setups = {}
    for name, params in job.config.reference_policies.items():
        try:
            setups[name] = builder.setup(_with_policy(job, params))
        except ConfigError as error:
            hint = ". Scores need two references: set `references: {low: POLICY, high: POLICY}`"
            is_default = job.config.references is None or job.config.references is True
            raise ConfigError(
                f"{error}{hint * is_default}", "references", name, *error.key[1:]
            ) from None
    return setups


def _episodes(setup: Setup) -> int:
    usual = _FOREIGN_EPISODES if setup.mode.keeps_instances else _BUILT_IN_EPISODES
    return (setup.config.truth and setup.config.truth.episodes) or usual


class Scorer:
    """Simulates on the true values' noise, so results hold for every seed and on every machine."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._returns: dict[object, Reference] = {}

    def _return(self, setup: Setup, episodes: int) -> Reference:
        """The mean undiscounted return of a setup from `_with_policy`."""
        config = setup.config
        name, params = next(iter(config.targets.items()), ("behavior", config.behavior))
        question = world_identity(config), identity((params, name, config.hide, episodes))
        if question not in self._returns:
            value, stderr = mean_return(self._builder, setup.job, name, episodes)
            self._returns[question] = Reference(value=value, stderr=stderr)
        return self._returns[question]

    def references(self, job: Job) -> References | None:
        setups = reference_setups(self._builder, job)
        if not setups:
            return None
        low, high = (self._return(setup, _episodes(setup)) for setup in setups.values())
        if high.value - low.value <= max(3 * (high.stderr + low.stderr), 1e-9 * abs(low.value)):
            raise ConfigError(
                f"the high reference's mean return, {high.value:.6g}, is not clearly above the "
                f"low one's, {low.value:.6g}, so a score would mean nothing",
                "references",
            )
        return References(low=low, high=high)

    def solved(self, job: Job) -> tuple[Config, dict[str, dict[str, Any]]]:
        """The config with a number in place of each `score`, and those numbers by policy."""
        found: dict[str, dict[str, Any]] = {}

        def solve(params: PolicyParams, key: str) -> PolicyParams:
            if not isinstance(params, TunableParams) or params.score is None:
                return params
            with under(*key.split("."), "score"):
                result = self._solve(job, params, params.score, key.startswith("targets."))
            found[key] = result.model_dump(include={"type", result.knob})
            return result

        return job.config.rewritten(solve), found

    def _solve(
        self, job: Job, params: TunableParams, goal: float, as_target: bool
    ) -> TunableParams:
        references, actions = self.references(job), self._builder.setup(job).env.spec.actions
        assert references
        span = references.high.value - references.low.value

        def score_at(noise: float) -> Score:
            """On more episodes only while it is unclear on which side of the goal it lies."""
            setup = self._builder.setup(_with_policy(job, params.at(noise, actions), as_target))
            most = _episodes(setup)
            episodes = max(min(most, 64), int(most * _FIRST_TRIAL))
            while True:
                found = self._return(setup, episodes)
                score = Score(references.score(found.value), 100 * found.stderr / span)
                is_clear = abs(score.points - goal) > 4 * score.stderr + _TOLERANCE
                is_precise = score.stderr < _PRECISION and 16 * episodes > most
                if is_clear or is_precise or episodes == most:
                    return score
                episodes = min(4 * episodes, most)

        return params.at(noise_for(goal, score_at), actions)


def noise_for(goal: float, score_at: Callable[[float], Score]) -> float:
    """The noise in [0, 1] whose score is the goal, by bisection. Scores need not fall with it."""
    tried = {noise: score_at(noise) for noise in (0.0, 1.0)}

    def miss(noise: float) -> float:
        return tried[noise].points - goal

    def bracket() -> tuple[float, float] | None:
        order = sorted(tried)
        return next(((a, b) for a, b in itertools.pairwise(order) if miss(a) * miss(b) < 0), None)

    def nearest() -> float:
        return min(tried, key=lambda noise: abs(miss(noise)))

    if not bracket() and abs(miss(nearest())) > _PRECISION:
        tried |= {step / _GRID: score_at(step / _GRID) for step in range(1, _GRID)}
    for _ in range(_HALVINGS):
        if not (ends := bracket()) or abs(miss(nearest())) <= _PRECISION:
            break
        tried[sum(ends) / 2] = score_at(sum(ends) / 2)
    if abs(miss(nearest())) <= _TOLERANCE + tried[nearest()].stderr:
        return nearest()
    points = [score.points for score in tried.values()]
    reach = f"its scores run from {min(points):.1f} to {max(points):.1f}"
    if ends := bracket():
        reach += f", but jump from {tried[ends[0]].points:.1f} to {tried[ends[1]].points:.1f}"
    raise ConfigError(f"no amount of noise gives this policy a score of {goal:g}: {reach}")
