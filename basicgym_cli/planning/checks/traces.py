"""The check on state that only rare episodes change, such as a prize that is never put back.

No sample of fixed size is sure to reach it. So every task notes the attributes that its episodes
change, and those episodes are run again if the attribute is not one that episodes usually change.
"""

from collections.abc import Iterator
from typing import NamedTuple

import xxhash

from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.findings import Finding
from basicgym_cli.planning.batching import cuts
from basicgym_cli.planning.checks.instances import Rebuild
from basicgym_cli.planning.checks.wording import env_name, keeps
from basicgym_cli.planning.setup import Setup
from basicgym_cli.planning.task import Rollout
from basicgym_cli.rollout.columns import taped_fields
from basicgym_cli.rollout.loop import roll
from basicgym_cli.rollout.tape import Tape

_TRIES = 4  # noise without a seed does not give the same rows this often


class _Twice(NamedTuple):
    """A hash of each batch's rows: on new instances, and then on the same ones."""

    new: list[bytes]
    used: list[bytes]


def _twice(setup: Setup, rollout: Rollout, names: set[str], cut: int | None) -> _Twice:
    env, policy = setup.env, setup.policies[rollout.policy]
    tape = Tape([field for field in taped_fields(env.spec, policy, []) if field.dtype != "object"])

    def hashed(batch: range) -> bytes:
        try:
            roll(env, policy, rollout.seed, batch, tape, cut)
        except UserCodeError:  # what it has kept may make it fail
            return b""
        rows = tape.read(batch)[0]
        columns = ((values + False).tobytes() for values in rows.values())  # -0.0 becomes 0.0
        return xxhash.xxh3_128_digest(b"".join(columns))

    batches, new, changing = list(cuts(rollout.episodes, rollout.lanes)), [], None
    for batch in batches:
        new.append(hashed(batch))
        if changing is None and names & env.traces():
            changing = batch
    # A stock runs out only after many such episodes.
    for batch in [changing] * len(batches) if changing else []:
        hashed(batch)
    return _Twice(new, list(map(hashed, batches)))


def trace_findings(
    rollout: Rollout, names: set[str], rebuild: Rebuild, cut: int | None = None
) -> Iterator[Finding]:
    """These episodes changed the attributes `names`. `cut` is where they were stopped."""
    takes: list[_Twice] = []
    for _ in range(_TRIES):
        with rebuild() as fresh:
            fresh.env.separate_noise(cut is not None)  # as they first ran
            takes.append(_twice(fresh, rollout, names, cut))
            who = env_name(fresh)
        if takes[-1].new == takes[-1].used or takes[-1] != takes[0]:
            return
    number = [new == used for new, used in zip(*takes[0], strict=True)].index(False)
    batch = list(cuts(rollout.episodes, rollout.lanes))[number]
    yield Finding.unsound(
        f"in {who}, state is kept from one episode to the next: under the policy "
        f"{rollout.policy}, episodes {batch[0]} to {batch[-1]} give other rows on used instances."
        f"{keeps(sorted(names))} Let reset set everything that an episode changes, on self"
    )
