"""The env's own good controller."""

from basicgym_cli.core.contracts import Base, BatchEnv
from basicgym_cli.policies.params import BaseParams
from basicgym_cli.usercode.loader import Loader


class ExpertParams(BaseParams):
    """The built-in env's own controller."""

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        return env.expert()
