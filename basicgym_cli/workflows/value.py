"""True values without a dataset: of a config's policies, or of those that come late to one."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from basicgym_cli.config.model import Config, Truth
from basicgym_cli.config.source import ConfigSource, Variant, parse_targets
from basicgym_cli.core.errors import UsageError
from basicgym_cli.dataset.models import TrueValue
from basicgym_cli.execution.executor import Executor
from basicgym_cli.planning.plan import Plan
from basicgym_cli.planning.task import Task
from basicgym_cli.planning.truth import Truths, true_value
from basicgym_cli.policies.params import PolicyParams, parse_policy
from basicgym_cli.usercode.seeding import keeping_globals

TrueValues = dict[str, TrueValue]


class Question(NamedTuple):
    """The values of these policies of a config are wanted."""

    config: Config
    names: Collection[str]


def spare_behavior(config: Config) -> PolicyParams:
    """A behaviour that fits the env, for a config of which only the targets are wanted."""
    return parse_policy("uniform") if config.hide else next(iter(config.targets.values()))


def true_values(
    questions: Sequence[Question], folder: Path, executor: Executor, mask: Callable[[str], str]
) -> list[TrueValues]:
    """As `generate` would store them, and with a `score` where the config has references."""
    configs = [
        one.config.model_copy(update={"truth": one.config.truth or Truth()}) for one in questions
    ]
    plan, truths = Plan([Variant("", {}, config) for config in configs], folder, mask), Truths()
    plan.examine()
    plan.refuse_unsound()
    asked, wanted = [], dict[str, Task]()
    for dataset, question in zip(plan.datasets, questions, strict=True):
        setup, references = plan.resolved(dataset.job)[0], plan.scorer.references(dataset.job)
        undiscounted = setup.job._replace(config=setup.config.model_copy(update={"gamma": 1.0}))
        values = truths.ask(setup)
        returns = truths.ask(plan.builder.setup(undiscounted)) if references else values
        asked.append((values, returns, references))
        wanted |= {task.key: task for n in question.names for task in (*values[n], *returns[n])}
    with executor.on(plan) as perform:
        receipts = perform(list(wanted.values()))
    plan.examine_tasks(list(wanted.values()), receipts)
    answers = []
    for (values, returns, references), question in zip(asked, questions, strict=True):
        found = {name: true_value(values[name], receipts) for name in question.names}
        for name in found if references else ():
            score = references and references.score(true_value(returns[name], receipts).value)
            found[name] = found[name].model_copy(update={"score": score})
        answers.append(found)
    return answers


def _settings(source: ConfigSource) -> list[Variant]:
    """True values do not depend on the seed, so the first stands for all."""
    distinct: dict[str, Variant] = {}
    for variant in source.variants:
        distinct.setdefault(repr(variant.swept | {"seed": 0}), variant)
    return list(distinct.values())


def _answers(
    questions: Sequence[Question], source: ConfigSource, executor: Executor
) -> list[TrueValues]:
    with source.locating(), keeping_globals():
        return true_values(questions, source.folder, executor, source.mask)


def config_values(source: ConfigSource, executor: Executor) -> dict[str, TrueValues]:
    """Of the behaviour and the targets, by the name of each setting's first dataset."""
    variants = _settings(source)
    questions = [Question(one.config, ["behavior", *one.config.targets]) for one in variants]
    names = (variant.name for variant in variants)
    return dict(zip(names, _answers(questions, source, executor), strict=True))


def policy_value(source: ConfigSource, policy: Any, executor: Executor) -> TrueValue:
    """As `bg.value`."""
    first, *others = _settings(source)
    if others:
        raise UsageError(
            f"this config describes {len(others) + 1} settings, each with its own values; choose "
            "one with `set`, or run `basicgym value` for all"
        )
    config, name, mask = first.config, "policy", source.mask
    if policy is None or policy == "behavior":
        name, targets = "behavior", {}
    elif isinstance(policy, str) and policy in config.targets:
        name, targets = policy, {policy: config.targets[policy]}
    else:
        targets, mask = parse_targets({name: policy})
    # A policy that is dropped here may have implied the references.
    references = config.references or bool(config.reference_policies) or None
    config = config.model_copy(update={"targets": targets, "references": references})
    if targets and not config.transitions:  # the default behaviour does not suit every env
        config = config.model_copy(update={"behavior": spare_behavior(config)})
    with mask.on_errors():
        return _answers([Question(config, [name])], source, executor)[0][name]
