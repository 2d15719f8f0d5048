"""The table of built-in env ids. It imports none of them."""

from typing import Any, NamedTuple

import gymnasium


class Entry(NamedTuple):
    params: str  # module:Class, below basicgym_cli.envs
    time_limit: int | None
    summary: str
    defaults: dict[str, Any] = {}  # noqa: RUF012


_BASIC = "basic.env:BasicParams"

BUILT_IN = {
    "BasicEnv": Entry(
        _BASIC, None, "SCOPE-RL's synthetic task, with your own dynamics if you like"
    ),
    "BasicEnv-continuous-v0": Entry(_BASIC, None, "BasicEnv with continuous actions"),
    "BasicEnv-discrete-v0": Entry(
        _BASIC, None, "BasicEnv with discrete actions", {"action_type": "discrete"}
    ),
    "CartPole-v0": Entry("classic.cartpole:CartPoleParams", 200, "balance a pole on a cart"),
    "CartPole-v1": Entry("classic.cartpole:CartPoleParams", 500, "balance a pole on a cart"),
    "Pendulum-v0": Entry(
        "classic.pendulum:PendulumParams",
        200,
        "swing a pendulum up; the angle moves before the speed is clipped",
    ),
    "Pendulum-v1": Entry("classic.pendulum:PendulumParams", 200, "swing a pendulum up"),
    "MountainCar-v0": Entry(
        "classic.mountain_car:MountainCarParams", 200, "drive a weak car up a hill"
    ),
    "MountainCarContinuous-v0": Entry(
        "classic.mountain_car_continuous:ContinuousCarParams",
        999,
        "the same hill with a continuous throttle",
    ),
    "MountainCar-minimal-v0": Entry(
        "classic.mountain_car_minimal:MinimalCarParams", 200, "MinimalRLCore.jl's mountain car"
    ),
    "Acrobot-v1": Entry("classic.acrobot:AcrobotParams", 500, "swing a two-link arm above a line"),
    "Racetrack-v0": Entry(
        "tabular.racetrack:RacetrackParams", 1000, "drive to the goal on a grid; exact values"
    ),
    "Graph-v0": Entry(
        "tabular.graph:GraphParams", None, "the COBS benchmark's chain; exact values"
    ),
    "Graph-MC-v0": Entry(
        "tabular.graph_mc:GraphMcParams", 250, "the COBS benchmark's long walk; exact values"
    ),
    "Gridworld-v0": Entry(
        "tabular.gridworld:GridworldParams", 25, "the COBS benchmark's grid; exact values"
    ),
    "Garnet-v0": Entry("tabular.garnet:GarnetParams", 50, "a random table; exact values"),
    "Sepsis-v0": Entry("tabular.sepsis:SepsisParams", 20, "treat a septic patient; exact values"),
}


def built_in_id(name: str) -> str | None:
    """The id in its own letter case, if it is built in."""
    wanted = name.lower().removeprefix("basicgym/")
    return next((known for known in BUILT_IN if known.lower() == wanted), None)


def register_with_gymnasium() -> None:
    for env_id, entry in BUILT_IN.items():
        names = [f"basicgym/{env_id}"] + ([env_id] if env_id.startswith("BasicEnv-") else [])
        for name in names:
            if name not in gymnasium.registry:
                gymnasium.register(
                    name,
                    "basicgym_cli.envs.gymnasium_api:BuiltInEnv",
                    max_episode_steps=entry.time_limit,
                    kwargs={"env_id": env_id},
                )
