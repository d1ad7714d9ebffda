"""How a stage states a claim. Each has a name, so that a control can say which one it must break."""

from collections.abc import Iterator, Mapping, Set

__tracebackhide__ = True
_DIFFERENCES_SHOWN = 8


class Unmet(AssertionError):
    """A claim of a stage is false. Any other exception means that the stage could not find out."""


def expect(claim: str, found: object, expected: object) -> None:
    if found != expected:
        lines = list(_differences(found, expected))
        more = [f"and {len(lines) - _DIFFERENCES_SHOWN} more"] if len(lines) > _DIFFERENCES_SHOWN else []
        raise Unmet(f"{claim}: {'; '.join(lines[:_DIFFERENCES_SHOWN] + more)}")


def require(claim: str, holds: object, found: object) -> None:
    if not holds:
        raise Unmet(f"{claim}: found {found!r}")


def _differences(found: object, expected: object, path: str = "") -> Iterator[str]:
    where = f"{path}: " if path else ""
    if isinstance(found, Mapping) and isinstance(expected, Mapping):
        yield from _differences(set(found), set(expected), path)
        for key in found:
            if key in expected:
                yield from _differences(found[key], expected[key], f"{path}.{key}" if path else str(key))
    elif isinstance(found, Set) and isinstance(expected, Set):
        for word, members in (("missing", expected - found), ("unexpected", found - expected)):
            if members:
                yield f"{where}{word} {', '.join(sorted(map(str, members)))}"
    elif found != expected:
        yield f"{where}found {found!r}, expected {expected!r}"
