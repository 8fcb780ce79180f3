from . import start

raise SystemExit(start())
