"""Resources that hold nothing, and so are never a change: CDK's metadata, and the library's own helpers."""

from __future__ import annotations

from ..cloudformation.protocol import CONTINUATION_TYPE, EARLIER_ACCESS_TYPE, REMOVAL_CHECK_TYPE
from ..model.types import Values


def includes(logical_id: str, type_name: str) -> bool:
    # Release 0.2.0 showed a replacement in `cdk diff` through the logical id of a wait condition handle.
    is_handle = type_name == "AWS::CloudFormation::WaitConditionHandle" and "ReplacedIfThisChanges" in logical_id
    return is_handle or type_name in ("AWS::CDK::Metadata", CONTINUATION_TYPE, EARLIER_ACCESS_TYPE, REMOVAL_CHECK_TYPE)


def origin(template: Values, logical_id: str, attribute: str | None) -> tuple[str, str | None]:
    """The resource and attribute that a reference is really to. The last continuation only hands attributes on."""
    definition = template.get("Resources", {}).get(logical_id, {})
    if definition.get("Type") == CONTINUATION_TYPE:
        match definition.get("Properties", {}).get("Attributes", {}).get(attribute):
            case {"Fn::GetAtt": [str(continued), str(its_attribute)]}:
                return continued, its_attribute
    return logical_id, attribute
