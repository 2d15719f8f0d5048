"""Which model a dataset gets."""

from basicgym_cli.dataset.reader import Reader
from basicgym_cli.ope.models.contract import PerChunk, QModel
from basicgym_cli.ope.models.regression import RegressionModel
from basicgym_cli.ope.models.table import TableModel


def fit(dataset: Reader) -> QModel:
    """A model that can value any target on any chunk of `dataset`."""
    return PerChunk(TableModel if dataset.manifest["tabular"] else RegressionModel)
