import os

import pytest

from basicgym_cli.planning import shard
from basicgym_cli.workflows.replay import stored_digest


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="this system takes no such advice")
def test_only_a_large_run_gives_back_its_cache_and_its_files_stay_whole(make, monkeypatch):
    advised, advise = [], os.posix_fadvise
    monkeypatch.setattr(os, "posix_fadvise", lambda *given: advised.append(advise(*given)))
    output = {"rows_per_file": 200}
    small = make("Graph-v0", 500, output=output)
    assert not advised
    monkeypatch.setattr(shard, "_CACHED_BYTES", 0)
    large = make("Graph-v0", 500, output=output)
    assert len(advised) >= len(large.manifest["files"]) > 1
    assert stored_digest(large) == small.manifest["digest"]
