"""`python -m samebits` is the `samebits` command."""

from samebits.cli.main import script

script()
