"""The table of estimators. A new one is a file with its formula, and a line here."""

from basicgym_cli.ope.estimators.averages import Mean, Pooled, SelfNormalised
from basicgym_cli.ope.estimators.contract import AnyEstimator, Estimator, Needs
from basicgym_cli.ope.estimators.direct import direct
from basicgym_cli.ope.estimators.doubly_robust import double_reinforcement, doubly_robust
from basicgym_cli.ope.estimators.importance import per_decision, trajectory_wise
from basicgym_cli.ope.estimators.magic import Magic
from basicgym_cli.ope.estimators.marginalised import marginalised

_BOTH = Needs.WEIGHTS | Needs.MODEL
_BY_STATE = Needs.WEIGHTS | Needs.MARGINAL | Needs.MARKOV

ESTIMATORS: dict[str, AnyEstimator] = {
    "tis": Estimator(trajectory_wise, Mean, Needs.WEIGHTS),
    "pdis": Estimator(per_decision, Mean, Needs.WEIGHTS),
    "sntis": Estimator(trajectory_wise, SelfNormalised, Needs.WEIGHTS),
    "snpdis": Estimator(per_decision, SelfNormalised, Needs.WEIGHTS),
    "dm": Estimator(direct, Pooled, Needs.MODEL | Needs.MARKOV),
    "dr": Estimator(doubly_robust, Mean, _BOTH),
    "sndr": Estimator(doubly_robust, SelfNormalised, _BOTH),
    "mis": Estimator(marginalised, Pooled, _BY_STATE),
    "drl": Estimator(double_reinforcement, Mean, _BY_STATE | Needs.MODEL),
    "magic": Estimator(doubly_robust, Magic, _BOTH | Needs.MARKOV),
}
NAMES = tuple(ESTIMATORS)
