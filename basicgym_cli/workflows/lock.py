"""Lock files: what a config generates, in a form to commit."""

from collections.abc import Callable, Sequence
from pathlib import Path

from basicgym_cli.config.model import Truth
from basicgym_cli.config.source import ConfigSource
from basicgym_cli.core.errors import BasicGymError, UsageError, UserCodeError
from basicgym_cli.core.types import Json
from basicgym_cli.dataset.store import Location
from basicgym_cli.execution.executor import Executor
from basicgym_cli.planning import provenance
from basicgym_cli.planning.dataset_plan import DatasetPlan
from basicgym_cli.planning.plan import Plan
from basicgym_cli.planning.sources import edited_during_the_run
from basicgym_cli.usercode.seeding import keeping_globals

_LOCK_VERSION = 1
_KEYS = ("digest", "episodes", "rows", "true_values", "sources", *provenance.KEYS)


def _locked(record: Json) -> Json:
    opened = {"files_read": record["files_read"]} if "files_read" in record else {}
    return {key: record[key] for key in _KEYS} | opened


def _path(source: ConfigSource) -> Path:
    if source.path is None:
        raise UsageError("a lock file lies beside its config, so pass the config as a file")
    return source.path.with_name(f"{source.path.stem}.lock.json")


def write_lock(source: ConfigSource, executor: Executor) -> Path:
    path = _path(source)
    with source.locating(), keeping_globals():
        plan = Plan(source.variants, source.folder, source.mask)
        findings = plan.examine()
        plan.refuse_unsound()
        for finding in findings:
            if finding.kind == "unrepeatable":
                raise UserCodeError(f"no run would match this lock: {finding.message}")
        plan.lay_out()
        with executor.on(plan) as perform:
            outcomes = plan.carry_out(perform)
        if edited := plan.sources.edited:
            raise edited_during_the_run(edited[0])
    datasets: list[Json] = [{"name": o.plan.name} | _locked(o.manifest.document) for o in outcomes]
    for entry in datasets:
        entry["config"] = {key: value for key, value in entry["config"].items() if key != "output"}
    Location.of(path).write_json({"lock_version": _LOCK_VERSION, "datasets": datasets})
    return path


def _input_changes(plan: Plan, dataset: DatasetPlan, old: Json) -> list[str]:
    """Spelling out the `truth.episodes` that a lock's values were simulated on changes nothing."""
    truth, was = dataset.job.config.truth, old["config"].get("truth")
    simulated = {one.get("episodes") for one in old["true_values"].values()} - {None}
    if truth and simulated == {truth.episodes} and was in (None, {"episodes": None}):
        config = dataset.job.config.model_copy(update={"truth": was and Truth()})
        setup = plan.builder.setup(dataset.job._replace(config=config))
        unspelt = provenance.provenance(setup, plan.builder.folder or Path.cwd())
        if unspelt["config_hash"] == old["config_hash"]:
            old = old | {"config_hash": dataset.provenance["config_hash"]}
    return plan.input_changes(dataset, old)


class Lock:
    def __init__(self, source: ConfigSource) -> None:
        self._path = _path(source)
        if not self._path.is_file():
            raise UsageError(
                f"there is no {self._path}; write it with `basicgym lock {source.name}`"
            )
        try:
            document = Location.of(self._path).read_json()
            if document["lock_version"] > _LOCK_VERSION:
                raise BasicGymError(f"{self._path} is from a newer basicgym; upgrade basicgym-cli")
            self._datasets = {d["name"]: _locked(d) for d in document["datasets"]}
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(
                f"{self._path} is damaged ({error}); write it again with `basicgym lock`"
            ) from None

    def _compare[T](self, records: dict[str, T], changes: Callable[[Json, T], list[str]]) -> None:
        lines = [
            "the config differs: "
            f"its sweep {'now has' if name in records else 'no longer has'} {name}"
            for name in sorted(records.keys() ^ self._datasets.keys())
            if name
        ]
        for name in records.keys() & self._datasets.keys():
            lines += changes(self._datasets[name], records[name])
        if lines:
            shown = "\n  ".join(sorted(set(lines))[:20])
            raise BasicGymError(
                f"{self._path} does not match:\n  {shown}\nIf that is intended, "
                "run `basicgym lock` again"
            )

    def check_inputs(self, plan: Plan) -> None:
        """Another data version, package or set of files is no failure while the rows hold."""
        if len(plan.datasets) == len(self._datasets):
            # A dataset is known by its config; its name loses any value that has become hidden.
            pairs = list(zip(plan.datasets, self._datasets.values(), strict=True))
            if all(d.provenance["config_hash"] == entry["config_hash"] for d, entry in pairs):
                self._datasets = {d.name: entry for d, entry in pairs}
        datasets = {dataset.name: dataset for dataset in plan.datasets}
        self._compare(datasets, lambda old, dataset: _input_changes(plan, dataset, old))

    def check_results(self, plan: Plan, manifests: Sequence[Json]) -> None:
        names = (dataset.name for dataset in plan.datasets)
        self._compare(dict(zip(names, manifests, strict=True)), provenance.result_changes)
