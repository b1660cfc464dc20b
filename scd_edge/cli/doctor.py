"""`scd doctor`"""

from typer import Exit


def doctor() -> None:
    """Show what is installed, and what is wrong. The exit status is 1 if anything is."""
    from scd_edge.service.doctor import examine

    healthy = True
    for finding in examine():
        print(f"{finding.status:6}  {finding.subject:12}  {finding.detail}", flush=True)
        healthy &= finding.status != "FAULT"
    if not healthy:
        raise Exit(1)
