"""Runs a reader in a process of its own."""

import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.tables.memory import memory_allowed

_SHARE_OF_MEMORY, _LEAST_MEMORY = 0.5, 5e8


def read_apart(reader: str, file: IO[bytes], label: str, *arguments: Any) -> Any:
    """What `read(file, label, *arguments)` gives, in the module of this package that `reader` names."""
    # With -P and only absolute paths, nothing is imported from a folder of data files.
    paths = os.pathsep.join(path for path in sys.path if os.path.isabs(path))
    environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
    request = pickle.dumps((reader, label, arguments)).hex()
    with tempfile.TemporaryFile() as answer:
        command = [sys.executable, "-P", "-m", __name__, request]
        with subprocess.Popen(command, stdin=file, stdout=answer, stderr=subprocess.DEVNULL, env=environment) as child:
            try:
                while child.returncode is None:
                    checkpoint()
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(0.02)
            finally:
                child.kill()
        if child.returncode:
            raise damaged(label, "its reader stopped part way")
        answer.seek(0)
        found, refusal = pickle.load(answer)
    if refusal:
        raise ResidqlError(*refusal)
    return found


def damaged(label: str, reason: str) -> ResidqlError:
    hint = "it may be damaged or cut short, or not be what its name says; save or download it again"
    return ResidqlError(f'"{label}" could not be read: {reason}', hint)


def _answer(reader: str, label: str, arguments: tuple[Any, ...]) -> Any:
    try:
        read = import_module(f"{__package__}.{reader}").read
        _limit_memory()
        sys.stdin.buffer.seek(0)
        return read(sys.stdin.buffer, label, *arguments)
    except ResidqlError:
        raise
    except ImportError as error:
        raise ResidqlError(f'"{label}" needs the package {error.name}, which could not be imported') from None
    except MemoryError:
        hint = "save it as Parquet or CSV, which are streamed"
        raise ResidqlError(f'"{label}" is too large to hold in memory, or is damaged', hint) from None
    except Exception as error:  # the libraries raise whatever the damage happens to cause
        raise damaged(label, str(error).partition("\n")[0][:200] or "it is not laid out as expected") from None


def _limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):
            most = int(max(memory_allowed() * _SHARE_OF_MEMORY, _LEAST_MEMORY))
            resource.setrlimit(resource.RLIMIT_DATA, (most, resource.getrlimit(resource.RLIMIT_DATA)[1]))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # the libraries print their own complaints
        try:
            pickle.dump((_answer(*pickle.loads(bytes.fromhex(sys.argv[1]))), None), answer)
        except ResidqlError as error:
            pickle.dump((None, (error.message, error.hint)), answer)


if __name__ == "__main__":
    _serve()
