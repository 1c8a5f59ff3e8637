"""The command, the REPL and the notebook magic: clients of the public API."""
