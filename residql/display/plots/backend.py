"""Imports matplotlib whatever MPLBACKEND says.

Jupyter passes its own backend to the commands that it starts. Where that is not installed, matplotlib refuses to be
imported, though drawing to a file needs no backend.
"""

import os
import sys
from contextlib import suppress

if "matplotlib" not in sys.modules and (_named := os.environ.pop("MPLBACKEND", None)) is not None:
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _named
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = _named  # as the import would have, for a host's own use of pyplot
