"""Summaries of episodes that add up across files: returns, lengths, ends and importance weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basicgym_cli.core.types import Json, Rows
from basicgym_cli.dataset.models import Ends, MemberSummary, References, Spread, Summary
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


def _score(returns: Moments, references: References | None) -> Json:
    return {"score": references.score(returns.mean)} if references else {}


@dataclass(frozen=True)
class Tally:
    returns: Moments
    lengths: Moments
    terminated: int
    # By target, the logs of the sums of the episodes' weights and of their squares.
    weights: dict[str, tuple[float, float]]
    members: dict[int, tuple[Moments, int]]  # of a mixture: the returns and the rows of each

    @classmethod
    def of(cls, rows: Rows, lengths: Array, weighed: Sequence[str]) -> Tally:
        """Of whole episodes. `weighed` names the targets that have importance weights."""
        starts, weights = lengths.cumsum() - lengths, {}
        behavior = np.log(rows["pscore"]) if weighed else 0.0
        for name in weighed:
            with np.errstate(divide="ignore"):
                logs = np.add.reduceat(np.log(rows[f"pscore_{name}"]) - behavior, starts)
            weights[name] = _log_sum(logs), _log_sum(2 * logs)
        returns = np.add.reduceat(rows["reward"], starts)
        acting = rows["member"][starts] if "member" in rows else starts[:0]
        members = {
            int(member): (
                Moments.of(returns[acting == member]),
                int(lengths[acting == member].sum()),
            )
            for member in np.unique(acting)
        }
        terminated = int(np.count_nonzero(rows["terminated"]))
        return cls(Moments.of(returns), Moments.of(lengths), terminated, weights, members)

    @classmethod
    def merged(cls, tallies: Sequence[Tally]) -> Tally:
        weights = {}
        for name in tallies[0].weights:
            sums, squares = np.transpose([one.weights[name] for one in tallies])
            weights[name] = _log_sum(sums), _log_sum(squares)
        members = {}
        for member in sorted({member for one in tallies for member in one.members}):
            own = [one.members[member] for one in tallies if member in one.members]
            members[member] = Moments.pooled([r for r, _ in own]), sum(rows for _, rows in own)
        return cls(
            Moments.pooled([one.returns for one in tallies]),
            Moments.pooled([one.lengths for one in tallies]),
            sum(one.terminated for one in tallies),
            weights,
            members,
        )

    def _member(self, number: int, references: References | None) -> MemberSummary:
        if number not in self.members:
            return MemberSummary(episodes=0, rows=0, mean_return=None)
        returns, rows = self.members[number]
        return MemberSummary(
            episodes=returns.n, rows=rows, mean_return=returns.mean, **_score(returns, references)
        )

    def summary(self, references: References | None = None, members: Sequence[str] = ()) -> Summary:
        """`members` are the names of a mixture's."""
        by_name = {name: self._member(number, references) for number, name in enumerate(members)}
        optional: Json = _score(self.returns, references) | (
            {"members": by_name} if members else {}
        )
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
            **optional,
        )
