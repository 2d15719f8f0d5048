"""Prints api.md from the signatures and docstrings of the Python interface."""

import functools
import inspect

import basicgym_cli as bg
from basicgym_cli.dataset.models import TrueValue
from basicgym_cli.ope.fitted import Fitted
from basicgym_cli.ope.oracle import Oracle
from basicgym_cli.ope.policy import DatasetPolicy

# A line is a function, or a class with those of its members that are meant for users.
SECTIONS = {
    "Making datasets": ["init", "generate", "check", "lock", "from_pandas", "list", "schema"],
    "Reading datasets": [
        "load",
        "load_suite",
        "inspect",
        "verify",
        "export",
        "Dataset select split returns normalized_score batches to_numpy to_pandas to_arrow to_d4rl"
        " to_torch to_d3rlpy to_d3rlpy_env to_scope_rl make_env replay with_targets policy fitted"
        " oracle action_context",
        "Episode number keys",
        "Suite names items to_scope_rl",
    ],
    "Valuing policies": [
        "value",
        "evaluate",
        "metrics",
        "report",
        "TrueValue",
        "DatasetPolicy probs log_prob sample",
        "Fitted q v all_actions ratio state_ratio",
        "Oracle q v ratio state_ratio",
    ],
    "Environments": [
        "SimpleEnv reset step",
        "ArrayEnv reset step observe",
        "BasicEnv",
        "BaseStateTransitionFunction step random_",
        "BaseRewardFunction mean_reward_function sample_reward",
    ],
    "Errors": ["BasicGymError", "UsageError", "ConfigError", "UserCodeError", "DatasetError"],
}
RESULTS = {kind.__name__: kind for kind in (TrueValue, DatasetPolicy, Fitted, Oracle)}


def call(name, function):
    """Without the annotations, whose aliases would tell a reader nothing."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def described(name, thing):
    if not thing.__doc__:
        raise SystemExit(f"{name} has no docstring")
    return inspect.cleandoc(thing.__doc__)


def entry(name, *members):
    thing, title = (RESULTS[name], name) if name in RESULTS else (getattr(bg, name), f"bg.{name}")
    yield f"### {title}"
    if inspect.isfunction(thing):
        yield call(title, thing)
    yield described(name, thing)
    for member in members:
        found = inspect.getattr_static(thing, member)
        is_attribute = isinstance(found, property | functools.cached_property)
        yield f"#### `.{member}`" if is_attribute else f"#### {call(f'.{member}', found)}"
        yield described(f"{name}.{member}", found)


def sections():
    yield "# API reference"
    yield "Written from the docstrings by `python docs/make_api.py > docs/api.md`."
    yield (
        "`bg` stands for `import basicgym_cli as bg`. A `config` is a YAML file or a dict, and\n"
        "`data` is a dataset, a suite or the path of one.\n"
        "[Using a dataset from Python](python.md) has examples."
    )
    for title, lines in SECTIONS.items():
        yield f"## {title}"
        for line in lines:
            yield from entry(*line.split())


print("\n\n".join(sections()))
