"""CloudFormation's DescribeType operation, which answers with cfn-lint's copy of the resource type schemas."""

import json
from contextlib import suppress
from importlib import import_module

from cdk_settle_testing.core.records import JsonDict
from cdk_settle_testing.errors import AwsError


def describe_type(region: str, params: JsonDict) -> JsonDict:
    schemas = import_module("cfnlint.schema.manager")  # Importing cfn-lint is slow.
    name = params["TypeName"]
    # cfn-lint also has a schema for custom resources, but the CloudFormation registry has none.
    if name.startswith("AWS::"):
        with suppress(schemas.ResourceNotFoundError):
            schema = schemas.PROVIDER_SCHEMA_MANAGER.get_resource_schema(region, name).schema
            return {"Type": "RESOURCE", "TypeName": name, "Schema": json.dumps(schema)}
    raise AwsError("TypeNotFoundException", f"The type '{name}' cannot be found.", 404)
