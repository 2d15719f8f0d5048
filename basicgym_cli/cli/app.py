"""The entry point. It imports little, so that Ctrl-C is answered from the first moment."""

import gc
import sys

from basicgym_cli.cli.supervisor import supervised


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    try:
        with supervised():
            from basicgym_cli.cli.commands import run_command
            from basicgym_cli.envs.registry import register_with_gymnasium

            register_with_gymnasium()
            run_command()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    finally:
        gc.freeze()  # or the interpreter spends a tenth of a second collecting on its way out
