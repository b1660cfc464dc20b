"""`scd doctor`"""

from typing import Annotated

from typer import Exit, Option


def doctor(
    test: Annotated[
        bool,
        Option("--test", help="Also build, check and time the default model on each back end."),
    ] = False,
    camera: Annotated[
        str | None, Option(help="Also read a few pictures from this camera, as scd-run would.")
    ] = None,
) -> None:
    """Show what is installed, and what is wrong. The exit status is 1 if anything is.

    The report holds no address or password, so it can be pasted into a bug report.
    """
    from scd_edge.service.doctor.camera import camera_checks
    from scd_edge.service.doctor.checks import diagnose
    from scd_edge.service.doctor.inference import inference_checks
    from scd_edge.service.doctor.installation import installation_checks

    checks = dict(installation_checks())
    if test:
        checks |= inference_checks()
    if camera is not None:
        checks |= camera_checks(camera)
    healthy, width = True, max(map(len, checks))
    for result in diagnose(checks):
        print(f"{result.status:6}  {result.subject:{width}}  {result.detail}", flush=True)
        healthy &= result.status != "FAULT"
    if not healthy:
        raise Exit(1)
