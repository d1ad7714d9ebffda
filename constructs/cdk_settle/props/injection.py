"""Lets CDK's property injectors set the props of the library's constructs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, wraps
from typing import Any, TypeVar

from aws_cdk import IPropertyInjector, PropertyInjectors
from constructs import Construct, IConstruct

from .errors import InvalidProps

ConstructClass = TypeVar("ConstructClass", bound=type[Construct])


def supports_property_injection(cls: ConstructClass) -> ConstructClass:
    """Apply property injectors to a construct class that has a PROPERTY_INJECTION_ID.

    CDK's own decorator exists only in TypeScript.
    """
    original_init = cls.__init__
    injection_id = vars(cls)["PROPERTY_INJECTION_ID"]

    @wraps(original_init)
    def with_injected_props(self: Any, scope: Construct, id: str, **props: Any) -> None:
        if isinstance(scope, Construct) and (injector := _nearest_property_injector(scope, injection_id)):
            props = injector.inject(props, scope=scope, id=id)
            if not isinstance(props, Mapping):
                raise InvalidProps(f"the injector for {injection_id} returned {props!r}, but must return the props")
        original_init(self, scope, id, **props)

    cls.__init__ = with_injected_props  # type: ignore[method-assign]
    return cls


def _nearest_property_injector(scope: Construct, injection_id: str) -> IPropertyInjector | None:
    scopes_with_injectors = (
        one for one in _construct_scopes_innermost_first(scope) if PropertyInjectors.has_property_injectors(one)
    )
    return next(filter(None, (PropertyInjectors.of(one).for_(injection_id) for one in scopes_with_injectors)), None)


@cache
def _construct_scopes_innermost_first(scope: Construct) -> list[IConstruct]:
    return scope.node.scopes[::-1]
