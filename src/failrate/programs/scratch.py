"""Remove the folders that trials worked in."""

from __future__ import annotations

import contextlib
import os


def remove_tree(path: str) -> None:
    """Delete a folder, with any read-only ones that an agent or a fixture left. It never raises."""
    if not os.path.lexists(path):
        return
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    if os.path.isdir(path) and not os.path.islink(path):
        with contextlib.suppress(OSError):
            os.chmod(path, 0o700)
            for parent, folders, _ in os.walk(path):
                for name in folders:
                    if not os.path.islink(folder := os.path.join(parent, name)):
                        os.chmod(folder, 0o700)
        shutil.rmtree(path, ignore_errors=True)
