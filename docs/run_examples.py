"""Runs a page's examples in a temporary folder, and compares their output with what it shows.

A block whose first line is a comment with a file name is saved under that name. Other `python` and
`sh` blocks are run, and an `output` block holds what the block before it prints.
"""

import argparse
import contextlib
import difflib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
RUNNERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}


def run_alone(kind, code):
    result = subprocess.run([*RUNNERS[kind], code], capture_output=True, text=True)
    if result.returncode:
        sys.exit(code + result.stdout + result.stderr)
    return result.stdout


def run_as_cell(code, names):
    """A tutorial's Python blocks share their variables, as a notebook's cells do."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def as_shown(printed):
    lines = printed.replace(f"{Path.cwd()}{os.sep}", "").splitlines()
    return "".join(f"{line.rstrip()}\n" for line in lines)


def with_real_output(page):
    """The page's text, with each `output` block holding what was really printed."""
    names, printed = {"__name__": "__main__"}, ""

    def visit(block):
        nonlocal printed
        kind, code = block.groups()
        if kind == "output":
            return f"```output\n{as_shown(printed)}```"
        if name := re.match(r"# (\w+\.\w+)\n", code):
            Path(name[1]).write_text(code)
        elif kind == "python" and page.name.startswith("tutorial"):
            printed = run_as_cell(code, names)
        elif kind in RUNNERS:
            printed = run_alone(kind, code)
        return block[0]

    return BLOCK.sub(visit, page.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--refresh", action="store_true", help="rewrite the output and figures")
    options = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for page in options.pages:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            shown, real = page.read_text(), with_real_output(page)
            if options.refresh:
                page.write_text(real)
                for figure in Path().glob("*.png"):
                    shutil.copy(figure, page.parent)
            elif real != shown:
                changes = difflib.unified_diff(shown.splitlines(), real.splitlines(), lineterm="")
                sys.exit("\n".join([f"{page.name} is out of date; pass --refresh", *changes]))


if __name__ == "__main__":
    main()
