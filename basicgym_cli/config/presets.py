"""The shipped configs."""

import re
from pathlib import Path

from basicgym_cli.core.addresses import local_path
from basicgym_cli.core.errors import UsageError, nearest

_PACKAGE = Path(__file__).parents[1]
# The wheel carries configs/ inside the package; a checkout has it beside the package.
FOLDER = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "configs"


def presets() -> dict[str, str]:
    """Each preset's name, with the comment on its first line."""
    return {
        p.stem: p.read_text("utf-8").partition("\n")[0].lstrip("# ")
        for p in sorted(FOLDER.glob("*.yaml"))
    }


def copy_preset(name: str, destination: str | None, force: bool) -> list[Path]:
    """Write the config and the Python files that it names."""
    stem = name.lower().removesuffix(".yaml").replace("-", "_")
    if stem not in presets():
        raise UsageError(f"unknown preset {name!r}. {nearest(name, presets())}")
    config = local_path(destination or f"{stem}.yaml")
    config = config / f"{stem}.yaml" if config.is_dir() else config
    text = (FOLDER / f"{stem}.yaml").read_bytes()
    scripts = sorted(set(re.findall(r"(\w+\.py):", text.decode())))
    files = {config: text} | {
        config.with_name(script): (FOLDER / script).read_bytes() for script in scripts
    }
    for path, content in files.items():
        if not force and path.exists() and (path == config or path.read_bytes() != content):
            raise UsageError(f"{path} exists; name another file, or pass --force")
    config.parent.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    return list(files)
