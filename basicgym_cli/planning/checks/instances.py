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
    first_few,
    lanes_of,
    retake,
    run_episodes,
    scripts_of,
    steps_in,
)
from basicgym_cli.planning.checks.wording import env_name, keeps, unrepeatable
from basicgym_cli.planning.setup import Setup
from basicgym_cli.usercode.holdings import changed_names, snapshot

Rebuild = Callable[[], AbstractContextManager[Setup]]  # the same config, from a new import

_AGEING_EPISODES, _AGEING_STEPS = 1000, 8000
_WATCHED_EPISODES = 6
_TRIES = 10  # a coin would pass for a fault once in 4 ** 9 cells
_CLEAR_EPISODES, _CLEAR_TRIES = 4, 3  # fewer do, if several episodes differ and nothing varies

_FREEZE = (
    "Running statistics restart in every instance: fit them beforehand, set them in the "
    "constructor or factory, and freeze them (update_running_mean = False on Gymnasium's wrappers)"
)


class _Takes:
    """Episodes alone on a used instance, in an order that can be run again after a rebuild."""

    def __init__(self, setup: Setup, scripts: Scripts) -> None:
        self._setup, self._scripts, self._order = setup, scripts, list[int]()
        self.latest: Episodes = {}

    def add(self, number: int, after_reset: Callable[[], None] = lambda: None) -> Episodes:
        episode = retake(self._setup, {number: self._scripts[number]}, after_reset=after_reset)
        self._order.append(number)
        self.latest |= episode
        return episode

    def again(self, rebuild: Rebuild) -> tuple[Episodes, Episodes]:
        """The sample side by side, and these takes after it."""
        with rebuild() as fresh:
            together = retake(fresh, self._scripts, lanes_of(fresh))
            takes = _Takes(fresh, self._scripts)
            for number in self._order:
                takes.add(number)
        return together, takes.latest


def instance_findings(
    setup: Setup, logged: Episodes, rebuild: Rebuild, shares: list[str]
) -> Iterator[Finding]:
    """`logged` has just been made side by side, on new instances, and that changed `shares`."""
    scripts, name = scripts_of(setup, logged), env_name(setup)
    together = {number: env_columns(setup, rows) for number, rows in logged.items()}
    few, alone = first_few(scripts), _Takes(setup, scripts)
    drifting, left_over = _take_alone(setup, alone, list(few))
    cells = differences(together, alone.latest)
    if (drifting or left_over) and all(cell.is_info for cell in cells):
        # What is kept is harmless unless it reaches the rows, which it may do seldom, or late.
        mean_steps = steps_in(logged) / len(logged)
        most = min(
            _AGEING_EPISODES, int(_AGEING_STEPS / mean_steps), run_episodes(setup, mean_steps)
        )
        known = {cell.column for cell in cells}
        for number in islice(cycle(list(scripts)[::-1]), most if drifting else len(scripts)):
            if any(cell.column not in known for cell in differences(together, alone.add(number))):
                break
        cells = differences(together, alone.latest)
    lasting, varying = _confirm(cells, (together, alone.latest), lambda: alone.again(rebuild))
    if lasting:
        kept = list(dict.fromkeys([*drifting, *left_over, *shares]))
        yield _fault(setup, lasting[0], alone.latest, scripts, kept, rebuild)
    elif varying and not varying[0].is_info and shares and setup.dependencies.has_objects:
        # A live class cannot be imported again, so what it has stored never comes back.
        yield _fault(setup, varying[0], alone.latest, scripts, shares, rebuild)
    elif varying and not varying[0].is_info and _instances_differ(few, rebuild):
        yield Finding.unsound(
            f"each instance of {name} is another world: with the same seed and actions, "
            f"{varying[0]}. Its constructor draws from a source that has no seed; give it a "
            "fixed one, or draw in reset"
        )
    elif shares and (cell := _depends_on_order(few, rebuild)):
        yield Finding.unsound(
            f"in {name}, state is kept from one episode to the next: when they run in another "
            f"order, {cell}.{keeps(shares)} Cache only what draws no noise"
        )
    else:
        yield from [unrepeatable(name, varying)] if varying else []
        yield from fixed_seed_findings(setup, few, varying)


def _take_alone(setup: Setup, alone: _Takes, numbers: list[int]) -> tuple[list[str], list[str]]:
    """The attributes that drift with use, and those that reset leaves as an episode left them."""

    def state() -> dict[str, object]:
        return snapshot(setup.env.user_objects()[0].instance)

    alone.add(0)
    ends, starts = [state()], []
    for number in numbers[::-1][:_WATCHED_EPISODES]:
        alone.add(number, after_reset=lambda: starts.append(state()))
        ends.append(state())
    for number in [*numbers[::-1][_WATCHED_EPISODES:-1], 0]:
        alone.add(number)
    varied = {name for end in ends for name in changed_names(ends[0], end)}
    kept = varied & {name for start in starts for name in start}
    cleared = {
        name for end, start in zip(ends, starts, strict=False) for name in changed_names(end, start)
    }
    return changed_names(ends[0], state()), sorted(kept - cleared)


def _confirm(
    cells: list[Cell],
    takes: tuple[Episodes, Episodes],
    again: Callable[[], tuple[Episodes, Episodes]],
) -> tuple[list[Cell], list[Cell]]:
    """The cells that differ in the same way on every try, and those that vary."""
    lasting = cells
    for tries in range(1, _TRIES):
        is_clear = lasting == cells and len({cell.episode for cell in cells}) >= _CLEAR_EPISODES
        if not lasting or (is_clear and tries >= _CLEAR_TRIES):
            break
        pairs = list(zip(takes, again(), strict=True))
        lasting = [c for c in lasting if all(c.value(was) == c.value(now) for was, now in pairs)]
    return lasting, [cell for cell in cells if cell not in lasting]


def _depends_on_order(scripts: Scripts, rebuild: Rebuild) -> Cell | None:
    """A cache repeats itself once it is full, so each order gets an import of its own."""

    def both_ways() -> tuple[Episodes, Episodes]:
        with rebuild() as fresh:
            forwards = retake(fresh, scripts)
        with rebuild() as fresh:
            return forwards, retake(fresh, dict(list(scripts.items())[::-1]))

    takes = both_ways()
    lasting, _ = _confirm(differences(*takes), takes, both_ways)
    return lasting[0] if lasting else None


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
    kept: list[str],
    rebuild: Rebuild,
) -> Finding:
    name = env_name(setup)
    lanes = lanes_of(setup)
    batch = range(cell.episode // lanes * lanes, (cell.episode // lanes + 1) * lanes)
    with rebuild() as fresh:
        by_itself = retake(fresh, {cell.episode: scripts[cell.episode]})
    with rebuild() as fresh:
        among_others = retake(fresh, {number: scripts[number] for number in batch}, lanes)
    if cell.value(alone) == cell.value(by_itself) != cell.value(among_others):
        return Finding.unsound(
            f"the instances of {name} share state: when episodes run side by side, {cell}. "
            "Keep what changes on self, and create it in __init__ or reset: a class "
            "attribute, a global or a default argument is one object for all instances"
        )
    if cell.is_info:
        remedy = "Clear it in reset, or record only the other keys, as in `record: [info.KEY]`"
    elif any(word in part.lower() for part in kept for word in ("rms", "mean", "normali")):
        remedy = _FREEZE
    else:
        remedy = "Let reset set everything that an episode changes, on self"
        if cell.column.startswith("obs"):
            remedy += (
                ". To go through a list of starts, draw the index from the episode's generator"
            )
    return Finding.unsound(
        f"in {name}, state is kept from one episode to the next: with the same seed and actions "
        f"on a used instance, {cell}.{keeps(kept)} {remedy}"
    )
