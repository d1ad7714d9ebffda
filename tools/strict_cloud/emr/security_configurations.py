"""EMR security configurations."""

import json

from strict_cloud.emr.state import CLUSTER, SECURITY_CONFIGURATION, TERMINATED, bad_request, listing, operation
from strict_cloud.errors import AwsError
from strict_cloud.records import Doc, pick
from strict_cloud.world import World


@operation
def create_security_configuration(world: World, request: Doc) -> Doc:
    name = request["Name"]
    if name in world.tables[SECURITY_CONFIGURATION]:
        raise bad_request(f"SecurityConfiguration with name '{name}' already exists.")
    try:
        json.loads(request["SecurityConfiguration"])
    except ValueError:
        raise bad_request("The security configuration is not valid JSON.") from None
    record = world.add(SECURITY_CONFIGURATION, name, {**request, "CreationDateTime": world.timestamp()})
    return _summary(record.doc)


@operation
def describe_security_configuration(world: World, request: Doc) -> Doc:
    if doc := world.read(world.tables[SECURITY_CONFIGURATION].get(request["Name"])):
        return doc
    raise _missing(request["Name"])


@operation
def list_security_configurations(world: World, request: Doc) -> Doc:
    return listing("SecurityConfigurations", [_summary(doc) for doc in world.read_all(SECURITY_CONFIGURATION)], request)


@operation
def delete_security_configuration(world: World, request: Doc) -> Doc:
    name = request["Name"]
    if not (record := world.tables[SECURITY_CONFIGURATION].get(name)):
        raise _missing(name)
    for cluster in world.tables[CLUSTER].values():
        if cluster.doc.get("SecurityConfiguration") == name and cluster["status"] not in TERMINATED:
            raise bad_request(
                f"Security configuration '{name}' cannot be deleted because it is in use by active clusters."
            )
    world.forget(record)
    return {}


def _missing(name: str) -> AwsError:
    return bad_request(f"Security configuration with name '{name}' does not exist.")


def _summary(doc: Doc) -> Doc:
    return pick(doc, "Name", "CreationDateTime")
