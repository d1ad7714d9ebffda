"""The EMR operations on security configurations."""

import json

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, pick_keys
from cdk_settle_testing.emr.state import (
    CLUSTER,
    SECURITY_CONFIGURATION,
    TERMINATED,
    invalid_request,
    list_page,
    operation,
)
from cdk_settle_testing.errors import AwsError


@operation
def create_security_configuration(account: Account, request: JsonDict) -> JsonDict:
    name = request["Name"]
    if name in account.tables[SECURITY_CONFIGURATION]:
        raise invalid_request(f"SecurityConfiguration with name '{name}' already exists.")
    try:
        json.loads(request["SecurityConfiguration"])
    except ValueError:
        raise invalid_request("The security configuration is not valid JSON.") from None
    record = account.add_record(SECURITY_CONFIGURATION, name, {**request, "CreationDateTime": account.timestamp()})
    return _summary(record.doc)


@operation
def describe_security_configuration(account: Account, request: JsonDict) -> JsonDict:
    if doc := account.read_record(account.tables[SECURITY_CONFIGURATION].get(request["Name"])):
        return doc
    raise _missing(request["Name"])


@operation
def list_security_configurations(account: Account, request: JsonDict) -> JsonDict:
    return list_page(
        "SecurityConfigurations",
        [_summary(doc) for doc in account.read_visible_records(SECURITY_CONFIGURATION)],
        request,
    )


@operation
def delete_security_configuration(account: Account, request: JsonDict) -> JsonDict:
    name = request["Name"]
    if not (record := account.tables[SECURITY_CONFIGURATION].get(name)):
        raise _missing(name)
    for cluster in account.tables[CLUSTER].values():
        if cluster.doc.get("SecurityConfiguration") == name and cluster["status"] not in TERMINATED:
            raise invalid_request(
                f"Security configuration '{name}' cannot be deleted because it is in use by active clusters."
            )
    account.remove_record(record)
    return {}


def _missing(name: str) -> AwsError:
    return invalid_request(f"Security configuration with name '{name}' does not exist.")


def _summary(doc: JsonDict) -> JsonDict:
    return pick_keys(doc, "Name", "CreationDateTime")
