"""The env's own good controller."""

from basicgym_cli.core.contracts import Base, BatchEnv
from basicgym_cli.core.origin import Origin
from basicgym_cli.policies.params import BaseParams


class ExpertParams(BaseParams):
    """The built-in env's own controller."""

    def build(self, env: BatchEnv, origin: Origin) -> Base:
        return env.expert()
