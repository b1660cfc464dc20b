"""`python -m scd_edge`, which is how `torchrun -m` starts a command."""

from scd_edge.cli import main

main()
