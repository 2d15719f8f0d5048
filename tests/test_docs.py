"""The manual's examples run, and what it says of the code is current."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import basicgym_cli as bg
from basicgym_cli.core import limits
from basicgym_cli.dataset.models import Manifest
from support import ROOT, run, run_json, write_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
WITH_EXAMPLES = [
    page
    for page in PAGES
    if page.name != "architecture.md"
    and any(kind in ("sh", "python") for kind, _ in BLOCK.findall(page.read_text()))
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page):
    result = run_examples(page)
    assert result.returncode == 0, result.stderr


def run_examples(*arguments):
    command = [sys.executable, ROOT / "docs/run_examples.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_wrong_output_fails_until_it_is_refreshed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\necho $((6 * 7))\n```\n\n```output\n41\n```\n")
    assert "-41\n+42" in run_examples(page).stderr
    run_examples(page, "--refresh")
    assert page.read_text().endswith("```output\n42\n```\n")
    assert run_examples(page).returncode == 0


def test_the_worked_examples_extend_a_copy_of_the_package(tmp_path):
    shutil.copytree(ROOT / "basicgym_cli", tmp_path / "basicgym_cli")
    for kind, code in BLOCK.findall((ROOT / "docs/architecture.md").read_text()):
        if kind == "yaml":
            continue
        comment, line, *imports = code.splitlines(keepends=True)
        file = Path(re.search(r"basicgym_cli/\S+\.py", comment)[0])
        if kind == "python":
            file.write_text(code)
        else:
            table = re.search(rf"^{comment.split()[4]}\b.* = {{\n", text := file.read_text(), re.M)
            file.write_text("".join(imports) + text.replace(table[0], table[0] + line))
    targets = {"t": {"type": "epsilon_greedy", "epsilon": 0.9}}
    config = {"env": {"id": "Corridor-v0", "length": 1}, "targets": targets}
    write_config(tmp_path / "c.yaml", episodes=2000, behavior="repeating", **config)
    run("generate", "c.yaml", "-o", "out")
    (found,) = run_json("evaluate", "out", "--estimator", "cpdis")["estimates"]
    assert found["true_value"] > 0.3
    assert found["estimate"] == pytest.approx(found["true_value"], abs=0.25)


@pytest.mark.parametrize("name", ["reference", "api"])
def test_the_references_are_current(name):
    printed = subprocess.check_output([sys.executable, ROOT / f"docs/make_{name}.py"], text=True)
    assert printed == (ROOT / f"docs/{name}.md").read_text()


def test_every_public_name_is_in_the_api_reference():
    titles = re.findall(r"^### (?:bg\.)?(\w+)", (ROOT / "docs/api.md").read_text(), re.M)
    assert set(dir(bg)) - {"__version__"} <= set(titles)


def test_every_manifest_key_is_described():
    text = (ROOT / "docs/format.md").read_text()
    assert [key for key in Manifest.model_fields if f"`{key}`" not in text] == []


def test_every_command_is_in_the_table():
    table = (ROOT / "docs/config.md").read_text().partition("## Commands")[2].split("\n## ")[0]
    usage = subprocess.check_output([sys.executable, "-m", "basicgym_cli", "--help"], text=True)
    commands = re.findall(r"^  (\w+)", usage.partition("Commands:")[2], re.M)
    assert sorted(re.findall(r"^\| `(\w+)", table, re.M)) == sorted(commands)


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


LIMIT_ROWS = {
    "CONFIG_BYTES": "a config",
    "CONFIG_VALUES": "a config",
    "CONFIG_DEPTH": "a config",
    "EPISODES": "episodes",
    "HORIZON": "steps in an episode",
    "GRAPH_HORIZON": "steps in an episode",
    "ACTIONS": "discrete actions",
    "TARGETS": "targets",
    "COLUMNS": "columns",
    "TRACK_CELLS": "a track",
    "TRACK_BYTES": "a track",
    "SWEEP_DATASETS": "datasets in a sweep",
}


def test_every_limit_is_stated():
    """Each limit needs a figure of its own in the table, and each figure there is a limit."""
    table = (ROOT / "docs/config.md").read_text().partition("## Limits")[2]
    units = {"": 1, "MiB": 2**20, "GiB": 2**30}
    stated = [
        (row, int(number.replace(",", "")) * units[unit])
        for row, figures in re.findall(r"^\| (.+?) \| (.+) \|$", table, re.M)
        for number, unit in re.findall(r"(\d+(?:,\d{3})*) ?([MG]iB|)", figures)
    ]
    values = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert sorted(value for _, value in stated) == sorted(values.values())
    for name, row in LIMIT_ROWS.items():
        assert (row, values[name]) in stated, name


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
            assert (page.parent / file).is_file(), (page, file)
            titles = (
                re.findall(r"^#+ (.*)", (page.parent / file).read_text(), re.M) if anchor else []
            )
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert not anchor or anchor in anchors, (page, anchor)
