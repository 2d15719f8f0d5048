import itertools
import os
import secrets

import pytest
from hypothesis import HealthCheck, settings

# Ray, the S3 client and Hugging Face must stay on this machine.
os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    # Ray would keep its token under HOME, which some tests move, and cache it for the process.
    RAY_AUTH_TOKEN=secrets.token_hex(32),
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="not-a-real-secret",
    AWS_DEFAULT_REGION="us-east-1",
    HF_HUB_OFFLINE="1",
    MPLBACKEND="agg",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def make(tmp_path):
    """Generates a config, given as keywords, into a new folder."""
    import basicgym_cli as bg

    numbers = itertools.count()

    def generate(env, episodes=50, workers=1, **config):
        out = tmp_path / f"dataset-{next(numbers)}"
        return bg.generate({"env": env, "episodes": episodes, **config}, out, workers=workers)

    return generate
