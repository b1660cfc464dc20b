"""`scd models`"""

from scd_edge.errors import ModelError
from scd_edge.inference.catalogue import named_bundles, shipped_weights


def models() -> None:
    """List the names that --model takes on this machine."""
    from scd_edge.inference.bundle import Bundle

    rows = {name: f"after: scd-export --model {name}" for name in shipped_weights()}
    for name, folder in named_bundles().items():
        try:
            manifest = Bundle(folder).manifest
        except ModelError as error:
            rows[name] = str(error)
            continue
        precisions = ", ".join(f"{value} for {key}" for key, value in manifest.precision.items())
        rows[name] = f"{'ready' if manifest.model.trained else 'for timing only'}: {precisions}"
    for name, state in sorted(rows.items()):
        print(f"{name:{max(map(len, rows))}}  {state}")
