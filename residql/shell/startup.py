"""Imports the libraries as quickly as they allow. Only the command may do this, since it owns its process."""

import gc
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

# scipy asks numpy for all its names, which would import these too. Most scripts use none.
_UNUSED = ("f2py", "testing", "ctypeslib", "fft", "char", "strings", "rec")


@contextmanager
def quick_imports() -> Iterator[None]:
    # Idle BLAS threads spin for a tenth of a second after each use, on the cores that the fold needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # The libraries' objects last as long as the process, so the collector need never look through them.
    gc.disable()
    try:
        import numpy

        for name in _UNUSED:
            _defer(numpy, name)
        yield
    finally:
        gc.freeze()
        gc.enable()


def _defer(package: ModuleType, name: str) -> None:
    """The submodule is imported when it is first used."""
    full = f"{package.__name__}.{name}"
    if full not in sys.modules and (spec := importlib.util.find_spec(full)) and spec.loader:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules[full] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(package, name, module)
