from greedyfool.cli import main

raise SystemExit(main())
