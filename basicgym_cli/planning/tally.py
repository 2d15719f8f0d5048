"""Summaries of episodes that add up across files: returns, lengths, ends and importance weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basicgym_cli.core.types import Rows
from basicgym_cli.dataset.models import Ends, Spread, Summary
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.moments import Moments

_LOG_ZERO = -1e300  # JSON has no infinity


def _log_sum(logs: Array) -> float:
    """log(sum(exp(logs)))"""
    top = logs.max()
    return _LOG_ZERO if top <= _LOG_ZERO else float(top + np.log(np.exp(logs - top).sum()))


def _rounded_exp(logarithm: float) -> float:
    return float(f"{math.exp(min(logarithm, 700)):.10g}")


def _spread(part: Moments) -> Spread:
    return Spread(mean=part.mean, std=part.std, min=part.min, max=part.max)


@dataclass(frozen=True)
class Tally:
    returns: Moments
    lengths: Moments
    terminated: int
    # By target, the logs of the sums of the episodes' weights and of their squares.
    weights: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, rows: Rows, lengths: Array, weighed: Sequence[str]) -> "Tally":
        """Of whole episodes. `weighed` names the targets that have importance weights."""
        starts, weights = lengths.cumsum() - lengths, {}
        behavior = np.log(rows["pscore"]) if weighed else 0.0
        for name in weighed:
            with np.errstate(divide="ignore"):
                logs = np.add.reduceat(np.log(rows[f"pscore_{name}"]) - behavior, starts)
            weights[name] = _log_sum(logs), _log_sum(2 * logs)
        returns = Moments.of(np.add.reduceat(rows["reward"], starts))
        return cls(returns, Moments.of(lengths), int(np.count_nonzero(rows["terminated"])), weights)

    @classmethod
    def merged(cls, tallies: Sequence["Tally"]) -> "Tally":
        weights = {}
        for name in tallies[0].weights:
            sums, squares = np.transpose([one.weights[name] for one in tallies])
            weights[name] = _log_sum(sums), _log_sum(squares)
        return cls(
            Moments.pooled([one.returns for one in tallies]),
            Moments.pooled([one.lengths for one in tallies]),
            sum(one.terminated for one in tallies),
            weights,
        )

    def summary(self) -> Summary:
        episodes, weights = self.lengths.n, self.weights.items()
        return Summary(
            returns=_spread(self.returns),
            length=_spread(self.lengths),
            ends=Ends(terminated=self.terminated, truncated=episodes - self.terminated),
            mean_weight={
                name: _rounded_exp(sums - math.log(episodes)) for name, (sums, _) in weights
            },
            effective_sample_size={
                name: _rounded_exp(2 * sums - squares) if sums > _LOG_ZERO else 0.0
                for name, (sums, squares) in weights
            },
        )
