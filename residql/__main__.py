from residql.shell.command import main

raise SystemExit(main())
