"""The registry of kinds. Each package in this folder is one kind, which its `kind.py` describes as `KIND`."""

from __future__ import annotations

from importlib import import_module
from pkgutil import iter_modules

from ..runtime.kind import Kind

_found = (import_module(f"{__name__}.{module.name}.kind").KIND for module in iter_modules(__path__) if module.ispkg)
KINDS: dict[str, Kind] = {kind.type_name: kind for kind in _found}
"""By the type of their custom resource."""
