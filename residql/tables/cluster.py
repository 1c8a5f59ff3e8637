"""Runs a streamed table's passes on dask.distributed. Workers read their own parts; results come back in order."""

import io
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any
from uuid import uuid4

from residql.engine.clock import checkpoint
from residql.engine.fold import Item, Summary, run_job
from residql.errors import ResidqlError
from residql.tables.source import MemorySource
from residql.tables.streaming import StreamedSource

CONNECT_SECONDS = 3
WORKERLESS_SECONDS = 20  # long enough for a lost worker to be replaced
_AHEAD_PER_THREAD = 4
_POLL_SECONDS = 0.1
_TRAVELS_UP_TO = 50_000  # rows; more than any sample, which a job may read


def connect(address: str) -> Any:
    """A client of the scheduler at this address, for `Session(client=...)`. The caller closes it."""
    try:
        from distributed import Client
    except ImportError:
        hint = 'install it with `pip install "dask[distributed]"`'
        raise ResidqlError("a cluster needs dask.distributed, which is not installed", hint) from None
    hint = "start one with `dask scheduler`, and give its address, as in tcp://127.0.0.1:8786"
    if not address.strip():  # dask would start a cluster of its own
        raise ResidqlError("the scheduler's address is empty", hint)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise ResidqlError(f'no scheduler answers at "{address}"', hint) from error


class Cluster:
    """A `Runner`. Only a few results are in flight at once, so memory is bounded here as it is on threads."""

    def __init__(self, client: Any) -> None:
        if not hasattr(client, "submit") or not hasattr(client, "nthreads"):
            raise ResidqlError("`client` must be a dask.distributed Client", 'as in `Client("tcp://127.0.0.1:8786")`')
        self.client = client

    def __call__(self, items: Iterable[Item], job: Callable[[Item], Summary], /) -> Iterator[Summary]:
        ahead = _AHEAD_PER_THREAD * max(self._threads(), 2)
        # Submitted and not scattered, so that the scheduler can make it again if its worker is lost.
        packed = self.client.submit(bytes, _packed(job), key=f"residql-job-{uuid4().hex}")
        remaining, running = iter(items), deque[Any]()
        fetcher = ThreadPoolExecutor(1, "residql")  # dask's own timeout would cancel a transfer that is under way
        try:
            while True:
                for item in islice(remaining, ahead - len(running)):
                    key = f"residql-part-{uuid4().hex}"
                    running.append(self.client.submit(_on_worker, packed, pickle.dumps(item), key=key))
                if not running:
                    return
                outcome = pickle.loads(self._awaited(fetcher.submit(running[0].result)))
                running.popleft().release()
                if isinstance(outcome, ResidqlError):
                    raise outcome
                yield outcome
        finally:
            for future in (*running, packed):
                future.release()
            fetcher.shutdown(wait=False)

    def _awaited(self, fetching: Future[bytes]) -> bytes:
        from distributed import KilledWorker

        last_seen = last_asked = time.monotonic()
        while not wait([fetching], _POLL_SECONDS).done:
            checkpoint()
            if (now := time.monotonic()) - last_asked > 1:
                last_asked = now
                if self._threads():
                    last_seen = now
                elif now - last_seen > WORKERLESS_SECONDS:
                    raise ResidqlError("the cluster has no workers", "start some with `dask worker ADDRESS`")
        checkpoint()
        try:
            return fetching.result()
        except KilledWorker as error:
            hint = "see the workers' logs; they may be short of memory"
            raise ResidqlError("several workers died on the same part of the table", hint) from error
        except (CancelledError, OSError) as error:
            raise _lost() from error
        except ImportError as error:
            hint = "install the same version of residql, and of the host's functions, on every worker"
            raise ResidqlError(f"a worker could not run the job: {error}", hint) from error

    def _threads(self) -> int:
        if self.client.status != "running":
            raise _lost()
        try:
            return sum(self.client.nthreads().values())
        except OSError as error:
            raise _lost() from error


def _on_worker(job: bytes, item: bytes) -> bytes:
    """Everything travels as bytes, since dask would look inside tuples and lists for tasks."""
    try:
        return _packed(run_job(pickle.loads(job), pickle.loads(item)))
    except ResidqlError as refusal:
        return _packed(refusal)


def _packed(value: object) -> bytes:
    import cloudpickle  # type: ignore[import-untyped]

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, held: Any) -> Any:
            # A model that was fitted in memory comes along to predict a file's rows. Its own rows need not.
            if isinstance(held, MemorySource) and held.height > _TRAVELS_UP_TO:
                return StreamedSource.__new__, (StreamedSource,), {"columns": held.columns, "height": held.height}
            return super().reducer_override(held)

    stream = io.BytesIO()
    Packer(stream).dump(value)
    return stream.getvalue()


def _lost() -> ResidqlError:
    return ResidqlError("the connection to the scheduler is closed", "connect again, and `load` the table again")
