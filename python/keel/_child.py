"""_child.py DELEGATE [FOLDER...]: the process in which an isolated plugin runs under JAX.

It imports neither JAX nor Keel. The folders are the parent's `sys.path`.
"""

import ctypes
import importlib
import os
import sys
from pathlib import Path

# Their handlers call SciPy's LAPACK, once `initialize` has found it.
_NEED_LAPACK = ("_lapack", "_hybrid")


def _prepare(library: bytes) -> None:
    path = Path(os.fsdecode(library))
    name = path.name.partition(".")[0]
    if name in _NEED_LAPACK:
        package = "jaxlib.cpu" if path.parent.name == "cpu" else path.parent.name
        importlib.import_module(f"{package}.{name}").initialize()


if __name__ == "__main__":
    sys.path[:] = sys.argv[2:]
    ctypes.CDLL(sys.argv[1]).KeelServeVendor(ctypes.CFUNCTYPE(None, ctypes.c_char_p)(_prepare))
