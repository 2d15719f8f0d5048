"""The dataset that a user's estimator gets: it knows what ours know, and no more."""

import numpy as np

from basicgym_cli.core.spaces import Field
from basicgym_cli.dataset.added import AddedColumns
from basicgym_cli.dataset.models import Column, Coverage
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.ope.repeatable import repeatable
from basicgym_cli.ope.sources import Options, Sources


def _estimated_pscores(dataset: Reader, options: Options) -> AddedColumns:
    added = AddedColumns([Field("pscore", (), "float64")], dataset.metadata.rows)
    if dataset.n_episodes < 2:
        rows = dataset.to_numpy(["episode", "step"])
        added.append(rows | {"pscore": np.full(len(rows["step"]), np.nan)})
    else:
        sources = Sources(dataset, options)
        with repeatable():
            for episodes in sources.logs.chunks():
                rows = episodes.dataset.to_numpy(["episode", "step"])
                added.append(rows | {"pscore": np.exp(sources.behavior(episodes))})
    added.finish()
    return added


def user_view(dataset: Reader, options: Options) -> Reader:
    """Without true values, and with the pscores and the coverage that `options` ask for."""
    metadata, added = dataset.metadata, None
    if options.allow_uncovered:
        waived = dict.fromkeys(metadata.coverage, Coverage(covered=True, reason=None))
        metadata = metadata.updated(coverage=waived)
    if options.pscore == "estimated":
        added = _estimated_pscores(dataset, options)
        pscore = Column(name="pscore", shape=(), dtype="float64")  # the logs may have none
        columns = [pscore if column.name == "pscore" else column for column in metadata.columns]
        metadata = metadata.updated(columns=columns)
    return dataset.described_by(metadata, added).without_truth()
