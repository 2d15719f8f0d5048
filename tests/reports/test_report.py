"""The report, opened in headless Chromium."""

import base64
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import basicgym_cli as bg
from basicgym_cli.reports import page as report
from support import CONFIGS, EPSILON, run, user_env, write_config

OFFLINE = ["gpu", "quic", "background-networking", "component-update", "sync"]
EVERYWHERE = {"Returns", "Episode lengths", "Action frequencies", "State coverage"}


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("needs Chromium on PATH; .ci/run installs it")
    with sync_playwright() as playwright:
        flags = [f"--disable-{feature}" for feature in OFFLINE]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def opened(browser, tmp_path):
    def open_report(dataset):
        run("report", dataset.path, "-o", "page.html")
        page, trouble = browser.new_page(viewport={"width": 375, "height": 800}), []
        address = (tmp_path / "page.html").as_uri()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on(
            "request", lambda r: r.url == address or r.url.startswith("data:") or trouble.append(r)
        )
        page.goto(address)
        widths = page.eval_on_selector_all("figure img", "all => all.map(i => i.naturalWidth)")
        assert widths and all(widths)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert trouble == []
        return page

    return open_report


@pytest.mark.parametrize(
    ("preset", "figures"),
    [
        ("continuous", set()),
        (
            "racetrack",
            {
                "Visits on the track",
                "Sample paths",
                "Importance weights by step",
                "Estimates for careful",
            },
        ),
        (
            "ope_benchmark",
            {
                "Error against behavior.epsilon for greedy",
                "Coverage for greedy",
                "Estimates for greedy",
            },
        ),
        ("moog_pong", {"Frames"}),
    ],
)
def test_every_figure_shows_on_a_phone_with_no_error_and_no_request(opened, preset, figures):
    page = opened(bg.generate(CONFIGS / f"{preset}.yaml"))
    assert EVERYWHERE | figures <= set(page.locator("figure h3").all_inner_texts())
    assert "use all" in page.inner_text("body")


def test_names_and_labels_stay_text(opened, make):
    labels = ["<script>alert(1)", "$\\bad{$ 日本"]
    page = opened(make(user_env("Words", actions=labels)))
    assert labels[0] in page.inner_text("body")
    assert page.locator("script").count() == 0
    source = page.get_by_alt_text("Action frequencies").get_attribute("src")
    drawing = base64.b64decode(source.partition(",")[2]).decode()
    assert "&lt;script&gt;" in drawing
    assert labels[1] in drawing


def test_a_large_dataset_is_sampled_and_the_page_says_so(make, tmp_path):
    dataset = make("Graph-v0", 250_000)
    (tmp_path / dataset.path / dataset.manifest["files"][-1]["name"]).unlink()  # never read
    report.write_report(dataset, tmp_path / "page.html", False)
    text = (tmp_path / "page.html").read_text()
    assert "the first 125,000 of 250,000" in text


def test_another_file_is_not_overwritten(make, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    run("report", make("Graph-v0").path, "-o", "mine.html", code=2)
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_seeds_make_bands_and_no_axis_and_evaluates_options_apply(make, tmp_path):
    suite = make("Graph-v0", sweep={"seed": "0..4"})
    config = write_config(tmp_path / "late.yaml", env="Graph-v0", targets={"late": "greedy"})
    options = ["--config", config, "--estimator", "pdis", "--intervals", "all", "--csv", "rows.csv"]
    run("report", suite.path, "-o", "page.html", *options)
    titles = re.findall("<h3>(.*?)</h3>", (tmp_path / "page.html").read_text())
    assert titles[:2] == ["Error for late", "Coverage for late"]
    assert not any("seed" in title for title in titles)
    assert (tmp_path / "rows.csv").read_text().count(",late,pdis,") == 5


def test_scores_members_and_what_is_hidden_are_shown(make, tmp_path):
    mixture = {
        "type": "mixture",
        "of": {"novice": "uniform", "doctor": {**EPSILON, "epsilon": None, "score": 50}},
    }
    dataset = make("Sepsis-v0", behavior=mixture, hide=[0, 4])
    report.write_report(dataset, tmp_path / "page.html", False)
    page, printed = (tmp_path / "page.html").read_text(), run("inspect", dataset.path).stdout
    assert "Returns by member" in page
    score = f"{dataset.metadata.summary.members['doctor'].score:.4g}"
    for shown in ("hidden", "0, 4", "100 of 0.5614", "epsilon_greedy(epsilon=", "doctor", score):
        assert shown in page and shown in printed
