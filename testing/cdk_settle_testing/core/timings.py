"""The delays that all services share, and the base class of each service's own durations."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

# A duration is a number of seconds, or a (low, high) range from which the cloud draws a random value each time.
DurationRange = float | tuple[float, float]


def duration_dataclass_field(default: DurationRange, *, instant: float = 0, brief: float = 1) -> Any:
    """Declare a dataclass field for a delay, with its seconds in the `instant()` and `brief()` presets."""
    return field(default=default, metadata={"instant": instant, "brief": brief})


@dataclass(frozen=True, kw_only=True)
class CommonTimings:
    """Delays in seconds. A service subclasses this class to add the durations of its state transitions."""

    stale_reads: float = duration_dataclass_field(2, brief=0)
    """Reads return the earlier version of a resource for this long after a write."""
    iam_lag: float = duration_dataclass_field(0, brief=0)
    """Other services cannot use a new role or instance profile for this long."""
    tag_index_lag: float = duration_dataclass_field(300, brief=0)
    """The Resource Groups Tagging API does not list a new resource for this long."""
    throttling: bool = field(default=True, metadata={"instant": False, "brief": False})

    @classmethod
    def instant(cls, **overrides: Any) -> Self:
        """Return timings without delays or throttling. Deleted resources can still be described for the usual time."""
        return cls._from_named_preset("instant", 0, overrides)

    @classmethod
    def brief(cls, **overrides: Any) -> Self:
        """Return timings in which each state transition takes a second, for a cloud that runs in real time."""
        return cls._from_named_preset("brief", 1, overrides)

    @classmethod
    def _from_named_preset(cls, name: str, default: float, overrides: dict[str, Any]) -> Self:
        return cls(**{one.name: one.metadata.get(name, default) for one in fields(cls)} | overrides)
