"""The registry of supported resource types. Each package in this folder describes one as `KIND` in `kind.py`."""

from __future__ import annotations

from importlib import import_module
from pkgutil import iter_modules

from ..runtime.kind import Kind

_discovered_resource_types = (
    import_module(f"{__name__}.{module.name}.kind").KIND for module in iter_modules(__path__) if module.ispkg
)
KINDS: dict[str, Kind] = {kind.type_name: kind for kind in _discovered_resource_types}
"""Maps each custom resource type name to its `Kind`."""
