"""What may happen to a folder that is named as the output."""

from basicgym_cli.core.errors import UsageError
from basicgym_cli.dataset.manifest import holds_data
from basicgym_cli.dataset.ownership import written_by_us
from basicgym_cli.dataset.publishing import Workspace


def holds_dataset_to_keep(workspace: Workspace, force: bool) -> bool:
    """False if the output may be written. Raises if it holds something that is not ours."""
    out = workspace.out
    if out.is_file():
        raise UsageError(f"{out} is a file; the output is a folder")
    if not holds_data(out):
        if not workspace.was_publishing and out.holds_more_than_dot_files():
            raise UsageError(f"{out} is not empty and holds no dataset; choose another folder")
        return False
    if force:
        written_by_us(out)
    return not force
