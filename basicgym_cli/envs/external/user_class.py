"""`env: {class: ...}`: the user's class or factory."""

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import BasicGymError, ConfigError, under
from basicgym_cli.envs.adapters.arrays import Arrays
from basicgym_cli.envs.adapters.drivers import Driver, driver_for
from basicgym_cli.envs.adapters.one_episode import one_episode_driver
from basicgym_cli.envs.params import EnvParams
from basicgym_cli.envs.request import EnvRequest, with_max_steps
from basicgym_cli.envs.simple import ArrayEnv
from basicgym_cli.usercode.loader import Code, Loader, construct, name_of


class _RunsInBatches(BasicGymError):
    """What a factory gives shows only once it is called, and a second call may cost much."""

    def __init__(self, env: Arrays) -> None:
        self.env = env


class UserClassParams(Code, EnvParams):
    """A class or factory that gives a Gymnasium, legacy gym, dm_env, SimpleEnv or ArrayEnv env."""

    def build(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        with under("class"):
            factory = self.load(loader)
            if not callable(factory):
                raise ConfigError(
                    f"expected a class or a function, not a {name_of(factory)} object"
                )

        def make() -> Driver:
            env = construct(factory, self.args)
            if not isinstance(env, ArrayEnv):
                return driver_for(env)
            if not self.wrappers:
                raise _RunsInBatches(Arrays(env, self.action_mask))
            masked = self.action_mask and hasattr(env, "action_masks")
            return one_episode_driver(Arrays(env, masked), name_of(env))

        try:
            return self.stepped(make, loader, request)
        except _RunsInBatches as found:
            return with_max_steps(found.env, request)
