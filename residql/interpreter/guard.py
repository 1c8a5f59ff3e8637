"""Makes every failure a `ResidqlError` with a place in the script."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from polars.exceptions import PanicException

from residql.errors import InternalError, ResidqlError, Span


@contextmanager
def guarded(span: Span | None) -> Iterator[None]:
    """numpy's warnings are silenced here because every layer checks for NaN and infinity itself."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ResidqlError as error:
        # A model may refuse something that an earlier script typed.
        if span and not (error.span and error.span.source is span.source):
            error.span = span
        raise
    except MemoryError:
        raise ResidqlError("there is not enough memory for this", "try fewer rows or a smaller model", span) from None
    except RecursionError as error:  # the limits on nesting leave room, but a host may have used most of the stack
        raise ResidqlError("this is nested too deeply to work out", "write it more simply", span) from error
    except (Exception, PanicException) as error:
        message = f"residql failed unexpectedly ({type(error).__name__}: {error})"
        raise InternalError(message, "the fault is ours and nothing was changed; please report it", span) from error
