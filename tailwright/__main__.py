from tailwright.cli import main

raise SystemExit(main())
