from residql.shell.command import run_process

raise SystemExit(run_process())
