"""Keeps the settings of an environment that no field declares, through updates and replacements."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...model import api
from ...runtime.aws import given

Described = Mapping[str, Any]

_OF_THE_ENVIRONMENT = ("context", "ecsSettings")
_OF_INSTANCES = ("imageId", "ec2KeyPair", "placementGroup", "scalingPolicy", "capacityTags")
_OF_AN_IMAGE = ("imageType", "imageIdOverride", "imageKubernetesVersion")
_OF_A_TEMPLATE = ("overrides", "userdataType")


def send_back(request: api.Request, live: Described) -> api.Request:
    """Batch overwrites the images and the launch template as a whole."""
    sent, held = request.get("computeResources", {}), live.get("computeResources", {})
    if "ec2Configuration" in sent:
        (ours,) = sent["ec2Configuration"]
        first, *others = [_pick(image, _OF_AN_IMAGE) for image in held.get("ec2Configuration") or [{}]]
        # An image type can be listed only once.
        same = next((image for image in others if image.get("imageType") == ours["imageType"]), None)
        sent["ec2Configuration"] = [same or first | ours, *(image for image in others if image is not same)]
    template = sent.get("launchTemplate", {})
    if template.get("launchTemplateId") or template.get("launchTemplateName"):
        template |= _pick(held.get("launchTemplate", {}), _OF_A_TEMPLATE)
    return request


def hand_down(request: api.Request, predecessor: Described) -> api.Request:
    request |= _pick(predecessor, _OF_THE_ENVIRONMENT)
    if "instanceRole" in request.get("computeResources", {}):
        request["computeResources"] |= _pick(predecessor.get("computeResources", {}), _OF_INSTANCES)
    return send_back(request, predecessor)


def untransferable(live: Described) -> Iterator[str]:
    """The provider has no permission to pass these on."""
    found = {**live, **live.get("computeResources", {})}
    return (
        f"its {name}"
        for name in ("eksConfiguration", "spotIamFleetRole", "managedInstancesProvider")
        if found.get(name)
    )


def _pick(described: Described, members: tuple[str, ...]) -> dict[str, Any]:
    return dict(given(**{name: described.get(name) or None for name in members}))
