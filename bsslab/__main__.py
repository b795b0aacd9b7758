from bsslab.cli import main

raise SystemExit(main())
