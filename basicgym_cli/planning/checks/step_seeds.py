"""The check on a generator that each step builds anew from the episode's seed.

Every step then draws the same number. So another seed, from any step on, moves the rows of an
episode in one direction. With fresh noise in each step, that direction is a coin's toss.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np

from basicgym_cli.core.findings import Finding
from basicgym_cli.planning.checks.sampling import Scripts, differences, retake
from basicgym_cli.planning.checks.wording import env_name
from basicgym_cli.planning.setup import Setup
from basicgym_cli.usercode.own_seeds import watching_seeds

_EPISODES, _STEPS, _FEWEST_STEPS = 48, 6, 3
_AGREEMENTS = 20  # a coin gives these once in a million tries
_SMALLEST = 1 << 16  # a smaller seed is taken for a cell or an id, which is part of the state


def _uses(setup: Setup, script: Scripts, steps: int) -> tuple[int, list[int]] | None:
    """A seed that every step uses, and the places of those uses among the episode's seeds."""
    in_reset: list[int] = []
    with watching_seeds() as seeds:
        retake(setup, script, after_reset=lambda: in_reset.append(len(seeds)))
    first = in_reset[-1] if in_reset else len(seeds)
    for seed, count in Counter(seeds[first:]).most_common(1):
        if count >= steps:
            places = [place for place in range(first, len(seeds)) if seeds[place] == seed]
            return seed, places[:: count // steps]
    return None


def _directions(
    setup: Setup, script: Scripts, seed: int, places: list[int], varying: Collection[str]
) -> dict[str, dict[int, bytes]]:
    """By column and step: which way the first cell moves that another seed changes."""
    plain, found = retake(setup, script), dict[str, dict[int, bytes]]()
    for place in places:
        with watching_seeds(change=[seed], spare=place):
            other = retake(setup, script)
        cells = [c for c in differences(plain, other) if not (c.is_info or c.column in varying)]
        for step, number, column in cells[:1]:
            if column in other[number]:
                was, now = (take[number][column][..., step] for take in (plain, other))
                found.setdefault(column, {})[step] = np.sign(now - was.astype(float)).tobytes()
    return found


def step_seed_findings(
    setup: Setup, scripts: Scripts, seen: list[int], varying: Collection[str]
) -> Iterator[Finding]:
    """The sample has used the seeds `seen`. `varying` are columns that no seed controls."""
    if not any(n >= _FEWEST_STEPS and seed >= _SMALLEST for seed, n in Counter(seen).items()):
        return
    agreements = 0
    long_enough = (n for n, script in scripts.items() if script.shape[-1] >= _FEWEST_STEPS)
    for number in islice(long_enough, _EPISODES):
        script = {number: scripts[number][..., :_STEPS]}
        if not (uses := _uses(setup, script, script[number].shape[-1])):
            return
        for column, by_step in _directions(setup, script, *uses, varying).items():
            if len(set(by_step.values())) > 1:
                return
            agreements += len(by_step) - 1
            if agreements >= _AGREEMENTS:
                yield Finding.unsound(
                    f"{env_name(setup)} seeds a generator with the same number in every step of "
                    f"an episode, so its {column} has the same noise at each step. Create the "
                    "generator once, in reset, and draw there what is meant to last an episode"
                )
                return
