"""Reads the live resources from the ECS, Batch and EMR APIs, with only the settings that the demo shows."""

from dataclasses import dataclass

from live_resources import Resource as Described
from live_resources import core_nodes, live, max_vcpus
from local_cloud import LoopbackCloud


@dataclass(frozen=True)
class Resource:
    kind: str
    id: str
    state: str
    settings: dict[str, str]


def live_resources(cloud: LoopbackCloud) -> list[Resource]:
    return [_summarize(one) for one in live(cloud).values()]


def _summarize(one: Described) -> Resource:
    described = one.settings
    if one.service == "ecs":
        settings = {setting["name"]: setting["value"] for setting in described.get("settings", [])}
        kind, shown = "ECS", {"insights": settings.get("containerInsights", "-")}
    elif one.service == "batch":
        kind, shown = "Batch", {"type": described["computeResources"]["type"], "vcpus": str(max_vcpus(one))}
    else:
        kind, shown = "EMR", {"release": described["ReleaseLabel"], "core": str(core_nodes(one))}
    return Resource(kind, one.id.rpartition("/")[2], one.state, shown | {"team": one.tags.get("team", "-")})
