"""Built-in envs, policies and shapes, for finding slow corners."""

EPSILON = {"type": "epsilon_greedy", "epsilon": 0.3, "base": "expert"}
TRUNCATED = {"type": "truncated_gaussian", "sigma": 0.5, "base": "expert"}
SOFTMAX = {"type": "softmax", "tau": 0.5, "base": "expert"}
LINEAR = {"type": "linear", "seed": 1}


def _shape(env, behavior, **rest):
    return {"env": env, "behavior": behavior, **rest}


def _basic(behavior=TRUNCATED, **params):
    return _shape({"id": "BasicEnv", **params}, behavior)


def _discrete(behavior=EPSILON, **params):
    return _basic(behavior, action_type="discrete", **params)


_TARGETS = {f"t{i}": {**EPSILON, "epsilon": 0.04 * (i + 1)} for i in range(20)}

# Those with `episodes` keep it; the others are sized to a number of bytes.
SHAPES = {
    "CartPole": _shape("CartPole-v1", EPSILON),
    "CartPole, random (ragged)": _shape("CartPole-v1", "uniform"),
    "CartPole, softmax on linear": _shape("CartPole-v1", {**SOFTMAX, "base": LINEAR}),
    "CartPole, 20 targets": _shape("CartPole-v1", EPSILON, targets=_TARGETS, truth={"episodes": 2}),
    "Pendulum": _shape("Pendulum-v1", TRUNCATED),
    "Pendulum, gaussian": _shape("Pendulum-v1", {**TRUNCATED, "type": "gaussian"}),
    "Pendulum, 1,000 episodes of 20,000": _shape(
        "Pendulum-v1", TRUNCATED, max_steps=20_000, episodes=1000
    ),
    "MountainCar": _shape("MountainCar-v0", EPSILON),
    "MountainCarContinuous": _shape("MountainCarContinuous-v0", TRUNCATED),
    "MountainCar-minimal": _shape("MountainCar-minimal-v0", EPSILON),
    "Acrobot": _shape("Acrobot-v1", EPSILON),
    "Racetrack": _shape("Racetrack-v0", EPSILON),
    "Racetrack, random": _shape({"id": "Racetrack-v0", "track": "hairpin"}, "uniform"),
    "Graph": _shape("Graph-v0", {"type": "categorical", "probs": [0.6, 0.4]}),
    "Sepsis": _shape("Sepsis-v0", EPSILON),
    "Gridworld": _shape({"id": "Gridworld-v0", "slip": 0.2}, EPSILON),
    "Garnet": _shape("Garnet-v0", EPSILON),
    "FrozenLake": _shape("FrozenLake-v1", EPSILON),
    "BasicEnv": _basic(),
    "BasicEnv, greedy": _basic("greedy"),
    "BasicEnv, one step": _basic(step_per_episode=1),
    "BasicEnv, 2 dimensions": _basic(state_dim=2, action_dim=1),
    "BasicEnv, 100 dimensions": _basic(state_dim=100, obs_std=0.1),
    "BasicEnv, 1,000 dimensions": _basic(state_dim=1000),
    "BasicEnv, 2 actions": _discrete(n_actions=2),
    "BasicEnv, binary, softmax": _discrete(SOFTMAX, reward_type="binary"),
    "BasicEnv, 100 actions": _discrete(n_actions=100),
    "BasicEnv, 1,000 actions": _discrete(n_actions=1000),
    "BasicEnv, 1,000 actions, softmax": _discrete(SOFTMAX, n_actions=1000) | {"episodes": 500_000},
}
