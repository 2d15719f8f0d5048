"""Where each target's weights and Q come from, and why it may have none."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from basicgym_cli.core.errors import UsageError, nearest
from basicgym_cli.core.spaces import NULL
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.ope.bandwidth import choose_bandwidth
from basicgym_cli.ope.episodes import Logs
from basicgym_cli.ope.estimators import NAMES
from basicgym_cli.ope.estimators.contract import Needs
from basicgym_cli.ope.models.choice import Models
from basicgym_cli.ope.repeatable import repeatable
from basicgym_cli.ope.weights import Kernel, LogPscores, Stored, Weights, logged
from basicgym_cli.policies.distributions import FAMILIES

_CHOICES = {"pscore": ("logged", "estimated"), "intervals": ("supported", "all")}


@dataclass(frozen=True)
class Options:
    """`estimators` are names from the table. The rest are `evaluate`'s options."""

    estimators: Sequence[str] = NAMES
    pscore: str = "logged"
    allow_uncovered: bool = False
    intervals: str = "supported"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in choices:
                raise UsageError(f"{name} cannot be {given!r}. {nearest(str(given), choices)}")


def why_no_weights(dataset: Reader, target: str, options: Options | None = None) -> str | None:
    """Without `options`, the question is whether the stored pscores give valid weights."""
    coverage = dataset.metadata.coverage[target]
    if not (coverage.covered or (options and options.allow_uncovered)):
        return f"the behaviour does not cover it: {coverage.reason} (see --allow-uncovered)"
    if options and options.pscore == "estimated":
        return "estimating pscores needs two episodes" if dataset.n_episodes < 2 else None
    if dataset.fields["pscore"].dtype == NULL:
        return "the logs have no pscores (see --pscore estimated)"
    if not (options or dataset.metadata.families[target].has_pscore):
        return "it is deterministic with continuous actions, so it has no density to weigh by"
    return None


class Sources:
    """Fits what the estimators need to the dataset's sample, once for all targets."""

    def __init__(self, dataset: Reader, options: Options) -> None:
        self.dataset, self.options, self.logs = dataset, options, Logs(dataset)

    def obstacles(self, target: str) -> dict[Needs, str]:
        """What this target cannot supply, and why."""
        family, reasons = self.dataset.metadata.families[target], {}
        if reason := why_no_weights(self.dataset, target, self.options):
            reasons[Needs.WEIGHTS] = reason
        if not family.markov:
            reasons[Needs.MARKOV] = "it has memory, so a state does not decide what it does"
        if not (family.parameters and family.name in FAMILIES):
            reasons[Needs.MODEL] = "the logs do not hold its whole distribution over actions"
        if self.dataset.n_episodes < 2:
            reasons[Needs.MODEL | Needs.MARGINAL] = "cross-fitting needs two episodes"
        return reasons

    @functools.cached_property
    def models(self) -> Models:
        return Models(self.logs.sample)

    @functools.cached_property
    def behavior(self) -> LogPscores:
        """The logged pscores or the estimated ones, as the options say."""
        if self.options.pscore == "logged":
            return logged
        from basicgym_cli.ope.propensity import estimated_pscores  # scikit-learn loads slowly

        with repeatable():
            return estimated_pscores(self.logs.sample)

    def weights(self, target: str) -> Weights:
        metadata, bias = self.dataset.metadata, None
        own: LogPscores = Stored(f"pscore_{target}")
        if not metadata.families[target].has_pscore:
            own = Kernel(target, choose_bandwidth(self.logs.sample, target, self.behavior))
            widths = ", ".join(dict.fromkeys(f"{width:.3g}" for width in own.bandwidth))
            bias = f"it is deterministic, so its weights come from a kernel of bandwidth {widths}"
        if self.options.pscore == "estimated":
            bias = bias or "the pscores are estimated"
        if not metadata.coverage[target].covered:
            bias = "the behaviour does not cover it, so its weights miss some of its actions"
        return Weights(own, self.behavior, bias)

    def blind_spot(self, target: str) -> str | None:
        """Why no model of the logged observations can be trusted for this target."""
        metadata = self.dataset.metadata
        if metadata.config.get("hide"):
            return "part of the state is hidden from the logs"
        if not metadata.coverage[target].covered:
            return "the model must guess at actions that the behaviour never takes"
        return self.obstacles(target).get(Needs.MARKOV)
