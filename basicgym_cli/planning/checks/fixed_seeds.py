"""Telling an env that pins its noise to a fixed seed from one that is simply deterministic."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from basicgym_cli.core.findings import Finding
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.planning.checks.maps import keeps_its_layout, moves_by_a_rule
from basicgym_cli.planning.checks.paths import fixed_path
from basicgym_cli.planning.checks.sampling import (
    Cell,
    Episodes,
    Scripts,
    differences,
    retake,
    run_episodes,
)
from basicgym_cli.planning.checks.wording import env_name
from basicgym_cli.planning.setup import Setup
from basicgym_cli.usercode.holdings import generator_states
from basicgym_cli.usercode.own_seeds import watching_seeds
from basicgym_cli.usercode.seeding import global_fingerprints

_EPISODES, _FEWEST_EPISODES = 8, 3


class _Watched(NamedTuple):
    """One episode, with the seeds that the env chose and its generators' states."""

    episode: Episodes
    seeds: list[int]
    seeds_in_reset: int
    after_reset: dict[str, Any]
    at_end: dict[str, Any]
    globals_after_reset: list[Any]


def _watch(setup: Setup, number: int, scripts: Scripts, change: Collection[int] = ()) -> _Watched:
    (ours,) = Noise(setup.config.seed, np.array([number])).reset_seeds()
    marks = []

    def states() -> dict[str, Any]:
        return generator_states(setup.env.user_objects()[0].instance)

    def mark() -> None:
        marks.append((len(seeds) - seeds.count(ours), states(), global_fingerprints()))

    with watching_seeds(change) as seeds:
        episode = retake(setup, {number: scripts[number]}, after_reset=mark)
    in_reset, after_reset, shared = marks[-1] if marks else (0, {}, [])
    own = [seed for seed in seeds if seed != ours]
    return _Watched(episode, own, in_reset, after_reset, states(), shared)


def _both_takes(
    setup: Setup, scripts: Scripts, watched: list[_Watched], fixed: set[int]
) -> tuple[Episodes, Episodes]:
    """The watched episodes, and the same with other seeds in place of `fixed`."""
    episodes = {number: rows for one in watched for number, rows in one.episode.items()}
    with watching_seeds(change=fixed):
        return episodes, retake(setup, {number: scripts[number] for number in episodes})


def fixed_seed_findings(setup: Setup, scripts: Scripts, varying: list[Cell]) -> Iterator[Finding]:
    """`varying` are cells that no seed controls, and that so prove nothing."""
    watched: list[_Watched] = []
    for number in islice(scripts, _EPISODES):
        watched.append(_watch(setup, number, scripts))
        if not watched[-1].seeds:
            return
    fixed = set.intersection(*(set(one.seeds) for one in watched))
    if name := _drawn_from_few_seeds(setup, scripts, watched, fixed):
        yield Finding.unsound(
            f"{env_name(setup)} seeds {name} with so few numbers that episodes repeat each "
            f"other's noise: all that it used are below the count of episodes. Seed it with the "
            "whole of reset's seed. If those numbers pick a level, draw the steps' noise from "
            "another generator"
        )
        return
    if not fixed:
        return
    episodes, reseeded = _both_takes(setup, scripts, watched, fixed)
    noisy = {cell.column for cell in varying}
    effects = [cell for cell in differences(episodes, reseeded) if cell.column not in noisy]
    if not effects:
        return
    is_map = _only_draws_a_map(setup, scripts, watched, fixed, reseeded)
    evidence = None if is_map else _evidence(setup, scripts, watched, episodes, effects)
    if not evidence and (path := fixed_path(setup, scripts, fixed)):
        evidence = f"they all follow the same {path}, step by step"
    if evidence:
        yield Finding.unsound(
            f"{env_name(setup)} seeds a generator with a fixed number in every episode, so "
            f"{evidence}. Pass on the seed that reset is given, or draw from `rng` in a SimpleEnv. "
            "What is meant to be the same in every episode belongs in the constructor"
        )


def occasional_seed_findings(
    setup: Setup, scripts: Scripts, seen: list[int], varying: Collection[str]
) -> Iterator[Finding]:
    """One fixed seed behind an event that not every episode has. The sample has used `seen`."""
    if max(Counter(seen).values(), default=0) < _FEWEST_EPISODES:
        return
    every = (_watch(setup, number, scripts) for number in scripts)
    watched = list(islice((one for one in every if one.seeds[one.seeds_in_reset :]), _EPISODES))
    fixed = {seed for one in watched for seed in one.seeds[one.seeds_in_reset :]}
    # Several seeds follow from the state, as in a world that is built cell by cell.
    if len(watched) < _FEWEST_EPISODES or len(fixed) > 1:
        return
    episodes, reseeded = _both_takes(setup, scripts, watched, fixed)
    if effects := [cell for cell in differences(episodes, reseeded) if cell.column not in varying]:
        yield Finding.unsound(
            f"{env_name(setup)} seeds a generator with a fixed number in some steps, so their "
            f"{effects[0].column} always has the same noise. Draw it from the episode's generator. "
            "What is meant to be the same in every episode belongs in the constructor"
        )


def _drawn_from_few_seeds(
    setup: Setup, scripts: Scripts, watched: list[_Watched], fixed: set[int]
) -> str | None:
    """The generator of the steps' noise, if it has fewer seeds than the run has episodes."""
    chosen = [set(one.seeds[: one.seeds_in_reset]) - fixed for one in watched]
    episodes = run_episodes(setup, sum(s.shape[-1] for s in scripts.values()) / len(scripts))
    small = [{seed for seed in seeds if seed < episodes} for seeds in chosen]
    if not all(small):
        return None
    first, changed = watched[0], _watch(setup, 0, scripts, change=small[0])
    for name, state in first.after_reset.items():
        is_in_use = any(one.at_end.get(name) != one.after_reset.get(name) for one in watched)
        if is_in_use and changed.after_reset.get(name) != state:
            return name
    return None


def _has_noise(setup: Setup, scripts: Scripts, episodes: Episodes) -> bool:
    same_actions = retake(setup, dict.fromkeys(episodes, scripts[0]))
    return any(differences({0: episodes[0]}, {0: rows}) for rows in same_actions.values())


def _only_draws_a_map(
    setup: Setup, scripts: Scripts, watched: list[_Watched], fixed: set[int], reseeded: Episodes
) -> bool:
    """Whether reset draws a map or a goal from a generator that it seeds for nothing else."""
    first, changed = watched[0], _watch(setup, 0, scripts, change=fixed)
    held = [name for name, was in first.after_reset.items() if changed.after_reset.get(name) != was]
    if (
        changed.globals_after_reset != first.globals_after_reset
        or any(name.endswith("_np_random") for name in held)
        or any(len(one.seeds) > one.seeds_in_reset for one in watched)
        or any(one.at_end.get(n) != one.after_reset.get(n) for one in watched for n in held)
    ):
        return False
    episodes = {number: rows for one in watched for number, rows in one.episode.items()}
    observed = [field.name for field in setup.env.spec.fields]
    if not keeps_its_layout(observed, episodes, reseeded):
        return False
    # A generator that is kept, in an env with no other noise, was probably meant as its noise.
    is_maze = not held and moves_by_a_rule(observed, episodes, scripts)
    return is_maze or _has_noise(setup, scripts, episodes)


def _evidence(
    setup: Setup, scripts: Scripts, watched: list[_Watched], episodes: Episodes, effects: list[Cell]
) -> str | None:
    """None if the seed only lays out a fixed map, on which episodes still have their own noise."""
    first, longest = watched[0], max((one.seeds for one in watched), key=len)
    in_lockstep = all(one.seeds == longest[: len(one.seeds)] for one in watched)
    observed = [field.name for field in setup.env.spec.fields]
    starts = {tuple(Cell(0, n, name).value(episodes) for name in observed) for n in episodes}
    if len(starts) == 1 and any(cell.step == 0 and cell.column in observed for cell in effects):
        return f"all {len(episodes)} episodes that were tried have the same start"
    for name, state in first.after_reset.items():
        is_pinned = all(one.after_reset.get(name) == state for one in watched)
        is_in_use = any(one.at_end.get(name) != state for one in watched)
        if is_pinned and (is_in_use or name.endswith("_np_random")):
            return f"{name.rpartition('env.')[2]} gives them all the same noise"
    if not in_lockstep:
        return None
    if all(len(one.seeds) > one.seeds_in_reset for one in watched):
        return "their steps all have the same noise from it"
    if not _has_noise(setup, scripts, episodes):
        return "the same actions always give the same episode"
    return None
