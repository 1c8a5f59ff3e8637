"""The files of other statistics packages, each read by a library in a process of its own.

A damaged file can crash those libraries, or make them ask for all the memory. Apart, they can harm no host, and a time
limit or Ctrl-C can stop them. Nothing here imports polars, so that the process starts quickly.
"""
