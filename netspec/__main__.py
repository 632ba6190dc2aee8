"""The `netspec` program."""

import gc
import os
import sys


def run() -> None:
    # Most commands are over in a moment, so start-up is nearly all of their time. Spare it the
    # collector's passes over what is imported, and pydantic's search of every package for plugins.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from netspec.cli import main

    try:
        main(sys.argv[1:])
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
