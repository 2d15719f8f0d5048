"""One stored episode, simulated again."""

import numpy as np

from basicgym_cli.config.source import ConfigSource
from basicgym_cli.core.errors import BasicGymError
from basicgym_cli.dataset import info
from basicgym_cli.dataset.reader import Arrays, Reader
from basicgym_cli.planning.setup import Job
from basicgym_cli.rollout.columns import columns
from basicgym_cli.workflows.late_targets import using
from basicgym_cli.workflows.rebuild import Rebuilder, Rebuilt
from basicgym_cli.workflows.stand_ins import needs_config


def replay_episode(dataset: Reader, number: int, source: ConfigSource | None) -> Arrays:
    """Its fields as `to_numpy` has them, with all that the env can tell and nothing hidden."""
    dataset.select([number])  # it refuses one that is not there
    with using(source):
        rebuilder = Rebuilder(source)
        rebuilt = Rebuilt(dataset, rebuilder)
        rebuilt.require_env()
        if (behavior := rebuilt.policy("behavior")) is None:
            raise needs_config("this dataset's behaviour")
        spec = rebuilt.setup(behavior).env.spec
        known = {"state": spec.state_field, "expected_reward": spec.expected_reward}
        record = [name for name in dataset.metadata.config["record"] if name.startswith("info")]
        record += [name for name, is_known in known.items() if is_known]
        setup = rebuilder.builder.setup(
            Job(rebuilt.config(behavior).model_copy(update={"record": record}))
        )
        rows = rebuilt.simulated(setup, range(number, number + 1))
    if name := rebuilt.differing_column(setup, rows):
        raise BasicGymError(
            f"episode {number} now has another {name} than the dataset holds: the code, a file or "
            "a package has changed, or the env draws noise that no seed controls"
        )
    fields = (column.field for column in columns(spec, setup.behavior, {}, record))
    arrays = {
        f.name: np.ascontiguousarray(rows[f.name].T).reshape(-1, *f.shape)
        for f in fields
        if f.name in rows
    }
    if setup.env.spec.has_info:
        table = info.info_table(info.info_rows(rows))
        arrays |= {name: table[name].to_numpy() for name in table.column_names}
    return arrays
