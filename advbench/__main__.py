"""`python -m advbench`."""

from advbench.cli.app import main

main()
