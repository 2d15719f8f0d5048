"""The smallest task: four normal features, two actions, one step that pays 1."""

from basicgym_cli import SimpleEnv


class MyTask(SimpleEnv):
    n_actions = 2
    state_dim = 4

    def reset(self, rng, start_state=None):
        return rng.normal(size=4) if start_state is None else start_state

    def step(self, action, rng):
        return rng.normal(size=4), 1.0, True
