"""`scd render`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from scd_edge.cli.console import progress_bar
from scd_edge.io.cpu import usable_cores

USUAL_SCENES, SCENES_FOR_A_TEST = 500, 10


def render(
    out: Annotated[Path, Option(help="A new folder. Give it again to resume or to add more.")],
    scenes: Annotated[
        int | None, Option(help="How many to train on.", show_default="500, or 0 with --days")
    ] = None,
    test_scenes: Annotated[
        int | None, Option(help="How many to score on.", show_default="a tenth of --scenes")
    ] = None,
    days: Annotated[int, Option(help="How many videos of 24 hours, with their events.")] = 0,
    seed: Annotated[int, Option(help="Another seed gives other scenes and days.")] = 0,
    textures: Annotated[
        Path | None, Option(help="A folder of photos, for labels, posters and walls.")
    ] = None,
    width: Annotated[int, Option(help="In pixels, a multiple of 32. Pictures are 4:3.")] = 512,
    frame_every: Annotated[int, Option(help="Seconds between the frames of a day.")] = 10,
    threads: Annotated[int | None, Option(show_default="one for each core")] = None,
) -> None:
    """Render labelled data, to train and to score models with no data set."""
    from scd_edge.io.settings import checked
    from scd_edge.learning.data.rendering import folder

    if scenes is None:
        scenes = 0 if days else USUAL_SCENES
    if test_scenes is None:
        test_scenes = -(-scenes // SCENES_FOR_A_TEST)
    options = {
        **{"scenes": scenes, "test_scenes": test_scenes, "days": days, "seed": seed},
        **{"textures": textures, "width": width, "frame_every": frame_every},
        "threads": usable_cores() if threads is None else threads,
    }
    order = checked(folder.Order, options)
    with progress_bar("rendering", scenes + test_scenes + days) as report:
        folder.render(order, out, report)
    print(out)
