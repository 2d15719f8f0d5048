import pytest

import basicgym_cli as bg
from support import EPSILON, assert_same_rows

NAMED = {"random": None, "good": {"behavior": EPSILON, "episodes": 7}}


def test_variants_cross_with_the_sweep_and_each_is_as_if_alone(make):
    suite = make("Graph-v0", 5, variants=NAMED, sweep={"seed": [0, 1]})
    names = [dataset.path.rpartition("/")[2] for dataset in suite]
    assert names == ["random_seed-0", "random_seed-1", "good_seed-0", "good_seed-1"]
    assert suite[3].swept == {"variant": "good", "seed": 1}
    assert_same_rows(suite[0].to_numpy(), make("Graph-v0", 5).to_numpy())
    assert_same_rows(suite[3].to_numpy(), make("Graph-v0", 7, behavior=EPSILON, seed=1).to_numpy())


def test_set_wins_over_a_variant_and_can_reach_into_one():
    config = {"env": "Graph-v0", "episodes": 5, "variants": NAMED}
    suite = bg.generate(config, "out", set=["episodes=3", "variants.good.behavior.epsilon=0.5"])
    assert [dataset.n_episodes for dataset in suite] == [3, 3]
    assert suite[1].manifest["config"]["behavior"]["epsilon"] == 0.5


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("  a: {}\n  b: {behaviour: uniform}", "line 5: behaviour: unknown key"),
        ("  a: {}\n  b:\n    behavior: {type: gaussian, sigma: 1}", "line 6: .*needs continuous"),
        ("  ../up: {}", "line 4: .*a variant's name"),
        ("  a: {}\n  A: {}", "line 5: .*letter case"),
        ("  a: uniform", "line 4: variants.a: expected top-level keys"),
        ("  - a", "line 3: variants: expected names"),
    ],
)
def test_a_mistake_in_a_variant_is_placed(tmp_path, lines, message):
    (tmp_path / "c.yaml").write_text(f"env: Graph-v0\nepisodes: 2\nvariants:\n{lines}")
    with pytest.raises(bg.ConfigError, match=message):
        bg.generate("c.yaml")
