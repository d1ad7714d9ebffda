"""Generates the tables of the library's assumptions about AWS, and of how `make acceptance` tests each assumption."""

from collections.abc import Iterator, Sequence

from acceptance.probes import EXPERIMENTS, NOT_PROBED
from cdk_settle_testing import UNTESTED_AWS_ASSUMPTIONS, Assumptions


def rows(_table: str) -> Iterator[Sequence[str]]:
    probed = {name: f"`{one.kind.name}`" for one in EXPERIMENTS for name in one.assumptions}
    yield "Name", "The library assumes", "Probed with"
    for name, sentence in Assumptions.descriptions_by_name().items():
        yield f"`{name}`", sentence, probed.get(name) or f"Not tried. {NOT_PROBED[name]}"


def without_a_switch(_argument: str) -> Iterator[Sequence[str]]:
    """Yield the assumptions whose opposite the test cloud cannot emulate, each with the reason."""
    yield ["Assumption", "Why not"]
    yield from UNTESTED_AWS_ASSUMPTIONS.items()
