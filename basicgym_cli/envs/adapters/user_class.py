"""`env: {class: ...}`: the user's class or factory."""

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import ConfigError, under
from basicgym_cli.envs.adapters.drivers import driver_for
from basicgym_cli.envs.adapters.foreign import Foreign
from basicgym_cli.envs.params import EnvParams, EnvRequest
from basicgym_cli.usercode.loader import Code, Loader, construct, name_of


class UserClassParams(Code, EnvParams):
    """A class or factory that gives a Gymnasium, legacy gym, dm_env or SimpleEnv environment."""

    def build(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        with under("class"):
            factory = self.load(loader)
            if not callable(factory):
                raise ConfigError(
                    f"expected a class or a function, not a {name_of(factory)} object"
                )
        return Foreign(lambda: driver_for(construct(factory, self.args)), request)
