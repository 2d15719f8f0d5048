"""Prints the digest and true values of each compiled preset: `python tests/pinned.py`.

Its output is stored/pinned.json. With `python` or `networks`, it is stored/pinned-ARGUMENT.json.
A change in any needs a new DATA_VERSION and a changelog entry.
"""

import json
import sys
import tempfile
from pathlib import Path

import basicgym_cli as bg

CONFIGS = Path(__file__).parents[1] / "configs"
PINNED = Path(__file__).with_name("stored") / "pinned.json"
NOT_COMPILED = {"blackjack", "custom", "moog_pong", "simple"}
SMALL_TIERS = {"transitions": 5000, "max_steps": 50, "truth.episodes": 500}
CASES = {p.stem: (p, {}) for p in sorted(CONFIGS.glob("*.yaml")) if p.stem not in NOT_COMPILED} | {
    "cartpole-v0": (CONFIGS / "cartpole.yaml", {"env": "CartPole-v0"}),
    "pendulum-v0": (CONFIGS / "pendulum.yaml", {"env": "Pendulum-v0", "behavior.type": "gaussian"}),
    "tiers": (CONFIGS / "tiers.yaml", SMALL_TIERS),
    "continuous tiers": (CONFIGS / "tiers.yaml", SMALL_TIERS | {"env": "BasicEnv"}),
    "wide": (CONFIGS / "binary.yaml", {"episodes": 300, "env.state_dim": 70, "env.n_actions": 70}),
}
# Python code, whose arithmetic here is exact, so that its bits do not depend on the CPU either.
PYTHON_CASES = {p.stem: (p, {}) for p in sorted(PINNED.with_name("locked").glob("*.yaml"))}
NETWORK_CASES = {p.stem: (p, {}) for p in sorted(PINNED.with_name("networks").glob("*.yaml"))}


def results(changes=None, cases=CASES, **options):
    found = {}
    for name, (config, own) in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            made = bg.generate(config, f"{folder}/out", set=own | (changes or {}), **options)
            first = made[0] if isinstance(made, bg.Suite) else made
            truths = {key: truth["value"] for key, truth in first.manifest["true_values"].items()}
            found[name] = {"digest": made.manifest["digest"], **truths}
    return found


if __name__ == "__main__":
    cases = {"python": PYTHON_CASES, "networks": NETWORK_CASES}.get(sys.argv[-1], CASES)
    print(json.dumps(results(cases=cases), indent=2))
