"""Checks on an env that runs one Python object per episode.

A sound env gives the same episode for the same seed and actions, whether its instance is new or
used, alone or among others. Where it does not, only a difference that comes back on every try is
the code's doing. One that comes and goes is noise from a source that has no seed.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import cycle, islice

from basicgym_cli.core.findings import Finding
from basicgym_cli.planning.checks.fixed_seeds import fixed_seed_findings
from basicgym_cli.planning.checks.sampling import (
    Cell,
    Episodes,
    Scripts,
    differences,
    env_columns,
    lanes_of,
    retake,
    scripts_of,
    steps_in,
)
from basicgym_cli.planning.checks.wording import changed_names, code_name, unrepeatable
from basicgym_cli.planning.setup import Setup
from basicgym_cli.usercode.holdings import snapshot

Rebuild = Callable[[], AbstractContextManager[Setup]]  # the same config, from a new import

_AGEING_EPISODES, _AGEING_STEPS = 1000, 20_000
_TRIES = 10  # a coin would pass for a fault once in 4 ** 9 cells
_CLEAR_EPISODES, _CLEAR_TRIES = 4, 3  # fewer do, if several episodes differ and nothing varies

_FREEZE = (
    "Running statistics restart in every instance: fit them beforehand, set them in the "
    "constructor or factory, and freeze them (update_running_mean = False on Gymnasium's wrappers)"
)


def instance_findings(setup: Setup, logged: Episodes, rebuild: Rebuild) -> Iterator[Finding]:
    """`logged` has just been made side by side, on new instances."""
    scripts = scripts_of(setup, logged)
    together = {number: env_columns(setup, rows) for number, rows in logged.items()}
    first = {0: scripts[0]}
    retake(setup, first)
    before = _state(setup)
    alone = retake(setup, dict(reversed(list(scripts.items()))))  # it ends on the same episode
    drifting, age = changed_names(before, _state(setup)), 0
    cells = differences(together, alone)
    if drifting and all(cell.is_info for cell in cells):
        # A counter is harmless unless it reaches the rows, which it may do only late.
        mean_steps = steps_in(logged) / len(logged)
        most = min(
            _AGEING_EPISODES,
            int(_AGEING_STEPS / mean_steps),
            setup.config.transitions or setup.config.episodes,
        )
        age, later = _age(setup, scripts, together, most, {cell.column for cell in cells})
        alone |= later
        cells = differences(together, alone)
    lasting, varying = _confirm(cells, together, alone, scripts, age, rebuild)
    if lasting:
        yield _fault(setup, lasting[0], alone, scripts, drifting, rebuild)
        return
    if varying and not varying[0].is_info and _instances_differ(scripts, rebuild):
        yield Finding.unsound(
            f"each instance of {code_name(setup.env)} is another world: with the same seed and "
            f"actions, {varying[0]}. Its constructor draws from a source that has no seed; "
            "give it a fixed one, or draw in reset"
        )
        return
    if varying:
        yield unrepeatable(code_name(setup.env), varying)
    yield from fixed_seed_findings(setup, scripts, varying)


def _state(setup: Setup) -> dict[str, object]:
    return snapshot(setup.env.user_objects()[0].instance)


def _age(
    setup: Setup, scripts: Scripts, expected: Episodes, most: int, known: set[str]
) -> tuple[int, Episodes]:
    """How many more episodes one instance runs before a further column differs, and that one."""
    for age, number in enumerate(islice(cycle(scripts), most), start=1):
        episode = retake(setup, {number: scripts[number]})
        if any(cell.column not in known for cell in differences(expected, episode)):
            return age, episode
    return 0, {}


def _experiment(setup: Setup, scripts: Scripts, age: int) -> tuple[Episodes, Episodes]:
    """The takes that `instance_findings` compared, in the same order."""
    together = retake(setup, scripts, lanes_of(setup))
    retake(setup, {0: scripts[0]})
    alone = retake(setup, dict(reversed(list(scripts.items()))))
    last: Episodes = {}
    for number in islice(cycle(scripts), age):
        last = retake(setup, {number: scripts[number]})
    return together, alone | last


def _confirm(
    cells: list[Cell], one: Episodes, other: Episodes, scripts: Scripts, age: int, rebuild: Rebuild
) -> tuple[list[Cell], list[Cell]]:
    """The cells that differ in the same way on every try, and those that vary."""
    lasting = cells
    for tries in range(1, _TRIES):
        is_clear = lasting == cells and len({cell.episode for cell in cells}) >= _CLEAR_EPISODES
        if not lasting or (is_clear and tries >= _CLEAR_TRIES):
            break
        with rebuild() as fresh:
            one_again, other_again = _experiment(fresh, scripts, age)
        lasting = [
            cell
            for cell in lasting
            if cell.value(one) == cell.value(one_again)
            and cell.value(other) == cell.value(other_again)
        ]
    return lasting, [cell for cell in cells if cell not in lasting]


def _instances_differ(scripts: Scripts, rebuild: Rebuild) -> bool:
    """Whether each instance repeats itself, though no two agree."""
    earlier: Episodes = {}
    for _ in range(_TRIES // 2):
        with rebuild() as fresh:
            episodes, again = retake(fresh, scripts), retake(fresh, scripts)
        if any(not cell.is_info for cell in differences(episodes, again)):
            return False
        if earlier and all(cell.is_info for cell in differences(earlier, episodes)):
            return False
        earlier = episodes
    return True


def _fault(
    setup: Setup,
    cell: Cell,
    alone: Episodes,
    scripts: Scripts,
    drifting: list[str],
    rebuild: Rebuild,
) -> Finding:
    name = code_name(setup.env)
    with rebuild() as fresh:
        on_a_new_one = retake(fresh, {cell.episode: scripts[cell.episode]})
    if lanes_of(setup) > 1 and cell.value(on_a_new_one) == cell.value(alone):
        return Finding.unsound(
            f"the instances of {name} share state: when episodes run side by side, {cell}. "
            "Keep what changes on self, and create it in __init__ or reset: a class "
            "attribute, a global or a default argument is one object for all instances"
        )
    held = f" It keeps {', '.join(drifting[:4])}." if drifting else ""
    if cell.is_info:
        remedy = "Clear it in reset, or record only the other keys, as in `record: [info.KEY]`"
    elif any(word in part.lower() for part in drifting for word in ("rms", "mean", "normali")):
        remedy = _FREEZE
    else:
        remedy = (
            "Let reset set everything that an episode changes, on self. To go through a list of "
            "starts, draw the index from the episode's generator"
        )
    return Finding.unsound(
        f"in {name}, state is kept from one episode to the next: with the same seed and actions "
        f"on a used instance, {cell}.{held} {remedy}"
    )
