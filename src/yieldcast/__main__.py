"""`python -m yieldcast` is the `yieldcast` command."""

from yieldcast.cli.main import main

main()
