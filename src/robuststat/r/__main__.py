"""``python -m robuststat.r`` is ``robuststat-r``."""

import sys

from robuststat.r.launcher import main

if __name__ == "__main__":
    sys.exit(main())
