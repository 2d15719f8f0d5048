"""`verify --replay`: simulate a stored dataset again and compare."""

from contextlib import nullcontext

from basicgym_cli.config.model import Config
from basicgym_cli.config.source import ConfigSource, Variant
from basicgym_cli.core.errors import ConfigError, UsageError
from basicgym_cli.dataset.columns import table_columns
from basicgym_cli.dataset.digest import dataset_digest, hash_pieces
from basicgym_cli.dataset.manifest import members
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.dataset.store import Location
from basicgym_cli.execution.executor import Executor
from basicgym_cli.planning import provenance
from basicgym_cli.planning.plan import Plan
from basicgym_cli.usercode.seeding import keeping_globals


def stored_digest(dataset: Reader) -> str:
    """The digest of the rows that the files hold now."""
    fields, info = list(dataset.fields.values()), list(dataset.metadata.info_columns)
    piece = dataset.metadata.piece_episodes
    sums = dataset.map_tables(
        lambda table: hash_pieces(table_columns(fields, table), table.select(info), piece)
    )
    return dataset_digest(fields, sums)


def _own_plan(datasets: list[Reader]) -> Plan:
    """From the manifests alone. With no folder to trust, it refuses any file or code they name."""
    try:
        return Plan([Variant("", {}, Config.parse(d.metadata.config)) for d in datasets], None)
    except ConfigError as error:
        raise UsageError(
            f"the manifest alone cannot rebuild this dataset ({error}); pass --config"
        ) from None


def _plan_from(source: ConfigSource, datasets: list[Reader]) -> Plan:
    by_name = {variant.name: variant for variant in source.variants}
    if len(datasets) == len(by_name) and any(d.location.name not in by_name for d in datasets):
        return Plan(source.variants, source.folder)  # some values in the names have become hidden
    return Plan([by_name.get(d.location.name, source.variants[0]) for d in datasets], source.folder)


def replay(folder: Location, source: ConfigSource | None, executor: Executor) -> list[str]:
    """A line for each difference."""
    datasets = [Reader(location) for location, _ in members(folder)]

    if any(dataset.metadata.is_imported for dataset in datasets):
        raise UsageError("these logs came from a DataFrame, so there is no env to replay them in")

    def named(dataset: Reader, lines: list[str]) -> list[str]:
        return [
            line if dataset.location == folder else f"{dataset.location.name}: {line}"
            for line in lines
        ]

    with keeping_globals(), source.locating() if source else nullcontext():
        plan = _plan_from(source, datasets) if source else _own_plan(datasets)
        problems = []
        for dataset, planned in zip(datasets, plan.datasets, strict=True):
            problems += named(dataset, plan.input_changes(planned, dataset.manifest))
        if problems:
            return problems
        plan.lay_out()
        with executor.on(plan) as perform:
            outcomes = plan.carry_out(perform)
    for dataset, outcome in zip(datasets, outcomes, strict=True):
        stored = {**dataset.manifest, "digest": stored_digest(dataset)}
        problems += named(dataset, provenance.result_changes(stored, outcome.manifest.document))
    return problems
