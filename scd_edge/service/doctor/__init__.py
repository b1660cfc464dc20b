"""`scd doctor`'s checks: what is installed on this machine, and whether it works."""
