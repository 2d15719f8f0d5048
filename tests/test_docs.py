"""The manual's examples run, and what it says of the code is current."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from basicgym_cli.core import limits
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
RUNNERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
WITH_EXAMPLES = [
    p for p in PAGES if any(kind in RUNNERS for kind, _ in BLOCK.findall(p.read_text()))
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for kind, code in BLOCK.findall(page.read_text()):
        if name := re.match(r"# (\w+\.\w+)\n", code):
            Path(name[1]).write_text(code)
        elif kind in RUNNERS:
            result = subprocess.run([*RUNNERS[kind], code], capture_output=True, text=True)
            assert result.returncode == 0, code + result.stdout + result.stderr


def test_the_reference_is_current():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/make_reference.py"], text=True)
    assert printed == (ROOT / "docs/reference.md").read_text()


def test_every_limit_is_stated():
    text = (ROOT / "docs/config.md").read_text()
    for name, value in vars(limits).items():
        spellings = name.isupper() and (f"{value:,}", f"{value >> 20} MiB", f"{value >> 30} GiB")
        assert not spellings or any(f" {spelling}" in text for spelling in spellings), name


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
            assert (page.parent / file).is_file(), (page, file)
            titles = (
                re.findall(r"^#+ (.*)", (page.parent / file).read_text(), re.M) if anchor else []
            )
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert not anchor or anchor in anchors, (page, anchor)
