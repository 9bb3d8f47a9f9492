"""`python -m samebits` is the `samebits` command."""

import sys

from samebits.cli.main import main

sys.exit(main())
