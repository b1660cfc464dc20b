"""Telling the shipped proposer from other weights."""

from scd_edge.inference.bundle import Bundle
from scd_edge.inference.catalogue import DEFAULT_MODEL, SHIPPED
from scd_edge.inference.spec import ModelSpec

ADAPTED = "; then adapted to the user's site"  # what `scd adapt` adds to an origin


def default_spec() -> ModelSpec:
    return Bundle(SHIPPED / DEFAULT_MODEL).manifest.model


def is_shipped_proposer(spec: ModelSpec) -> bool:
    """As it came, or adapted. Training can teach another idea of change than the verifier's."""
    own = default_spec()
    return (spec.name, spec.origin.replace(ADAPTED, "")) == (own.name, own.origin)
