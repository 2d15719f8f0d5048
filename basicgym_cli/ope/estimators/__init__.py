"""The table of estimators. A new one is a file with its formula, and a line here."""

from basicgym_cli.ope.estimators.averages import Mean, Pooled, SelfNormalised
from basicgym_cli.ope.estimators.contract import AnyEstimator, Estimator, Needs
from basicgym_cli.ope.estimators.direct import direct
from basicgym_cli.ope.estimators.doubly_robust import doubly_robust
from basicgym_cli.ope.estimators.importance import per_decision, trajectory_wise

ESTIMATORS: dict[str, AnyEstimator] = {
    "tis": Estimator(trajectory_wise, Mean, Needs.WEIGHTS),
    "pdis": Estimator(per_decision, Mean, Needs.WEIGHTS),
    "sntis": Estimator(trajectory_wise, SelfNormalised, Needs.WEIGHTS),
    "snpdis": Estimator(per_decision, SelfNormalised, Needs.WEIGHTS),
    "dm": Estimator(direct, Pooled, Needs.MODEL),
    "dr": Estimator(doubly_robust, Mean, Needs.WEIGHTS | Needs.MODEL),
    "sndr": Estimator(doubly_robust, SelfNormalised, Needs.WEIGHTS | Needs.MODEL),
}
NAMES = tuple(ESTIMATORS)
