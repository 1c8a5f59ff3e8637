"""Folds on dask.distributed."""

from typing import Any

from residql.errors import ResidqlError

CONNECT_SECONDS = 3


def connect(address: str) -> Any:
    """A client of the scheduler at this address, for `Session(client=...)`. The caller closes it."""
    try:
        from distributed import Client
    except ImportError:
        hint = 'install it with `pip install "residql[cluster]"`'
        raise ResidqlError("a cluster needs dask.distributed, which is not installed", hint) from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        hint = "start one with `dask scheduler`, and give its address, as in tcp://127.0.0.1:8786"
        raise ResidqlError(f'no scheduler answers at "{address}"', hint) from error
