"""What CloudFormation knows about a stack and the resources that it holds."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from ..aws.client import Aws, paginate
from ..aws.errors import ignoring
from ..model.markers import CLOUDFORMATION_STACK_TAG, Tags
from ..model.resource import RETAINED_KEY
from ..runtime.ownership import Owner
from ..runtime.run import Request
from .protocol import NESTED_STACK

if TYPE_CHECKING:
    from mypy_boto3_cloudformation import CloudFormationClient

_MISSING = r"^ValidationError: .*(does not exist|not found)"
_LET_GO = ("DELETE_COMPLETE", "DELETE_SKIPPED")
_DEPLOYING = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS")
_NATIVE_LOGICAL_ID = "aws:cloudformation:logical-id"


class StackResourceSummary(NamedTuple):
    """A resource of a stack."""

    owner: Owner
    type: str
    physical_id: str
    status: str


class CloudFormationStacks:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._held: dict[str, list[StackResourceSummary]] = {}
        self._own_ids: dict[str, set[str]] = {}

    @property
    def _client(self) -> CloudFormationClient:
        client: CloudFormationClient = self._aws.client("cloudformation")
        return client

    def describe(self, stack_id: str) -> Mapping[str, Any] | None:
        """The stack, or None if it was deleted."""
        with ignoring(_MISSING):
            stack = self._client.describe_stacks(StackName=stack_id)["Stacks"][0]
            return None if stack["StackStatus"] == "DELETE_COMPLETE" else stack
        return None

    def root_status(self, stack: Mapping[str, Any]) -> str:
        if "RootId" in stack:
            # A template that was nested by hand has no grant for this.
            with ignoring("^AccessDenied"):
                stack = self.describe(stack["RootId"]) or stack
        return str(stack.get("StackStatus", ""))

    def deploy_began(self, stack: Mapping[str, Any]) -> datetime | None:
        """Too early a time would reach what earlier deploys made and retained, so in doubt there is none."""
        if not stack:
            return None
        if stack["StackStatus"] == "ROLLBACK_IN_PROGRESS":
            created: datetime = stack["CreationTime"]
            return created  # It has had no earlier deploy, and each request need not page through its events.
        with ignoring("^AccessDenied"):
            return self._first_event_of_deploy(stack["StackId"])
        # Second best, since AWS does not say that a rollback leaves this time alone.
        was_updated = stack["StackStatus"].startswith("UPDATE")
        began: datetime | None = stack.get("LastUpdatedTime") or (None if was_updated else stack["CreationTime"])
        return began

    def is_updating(self, stack_id: str) -> bool:
        """Whether an update of the root stack is going forward."""
        return self.root_status(self.describe(stack_id) or {}) == "UPDATE_IN_PROGRESS"

    def is_being_created_or_deleted(self, stack_id: str) -> bool:
        return not self.root_status(self.describe(stack_id) or {}).startswith("UPDATE")

    def root_of(self, stack_id: str) -> str:
        return str((self.describe(stack_id) or {}).get("RootId", stack_id))

    def held(self, stack_id: str) -> list[StackResourceSummary]:
        if stack_id not in self._held:
            listed = paginate(self._client, "list_stack_resources", StackName=stack_id)
            self._held[stack_id] = [
                StackResourceSummary(
                    Owner(stack_id, one["LogicalResourceId"]),
                    one["ResourceType"],
                    one.get("PhysicalResourceId", ""),
                    one["ResourceStatus"],
                )
                for one in listed
                if one["ResourceStatus"] not in _LET_GO
            ]
        return self._held[stack_id]

    def own_ids(self, stack_id: str) -> set[str]:
        if stack_id not in self._own_ids:
            found: set[str] = set()
            with ignoring("^AccessDenied"):
                found = set(self._ids_within(self.root_of(stack_id)))
            self._own_ids[stack_id] = found or set(self._ids_within(stack_id))
        return self._own_ids[stack_id]

    def may_delete(self, owner: Owner, given_up: Collection[str], successors: Collection[str]) -> bool:
        held = {one.physical_id: one for one in self.held(owner.stack_id)}
        own = self.own_ids(owner.stack_id)
        old, new = _spellings(given_up) & own, _spellings(successors) & own
        if not old:
            # A native resource that was replaced may be listed only under its new id.
            return any(one not in held or held[one].status != "CREATE_COMPLETE" for one in new)
        return not all(one in held and self._stays(held[one].owner.logical_id, owner) for one in old)

    def _stays(self, logical_id: str, user: Owner) -> bool:
        """AWS does not say which template GetTemplate gives during an update. The earlier one has the reference."""
        with ignoring("^AccessDenied"):
            resources = self.template(user.stack_id).get("Resources", {})
            is_the_new_one = logical_id not in json.dumps(
                resources.get(user.logical_id, {}).get("Properties", logical_id)
            )
            return is_the_new_one and logical_id in resources and "Condition" not in resources[logical_id]
        return False

    def other_holder(self, physical_id: str, stack_id: str) -> str | None:
        with ignoring(_MISSING):
            found = self._client.describe_stack_resources(PhysicalResourceId=physical_id)["StackResources"]
            # The answer has only 100 of the stack's resources, and may be of a stack that was deleted.
            is_let_go = any(
                one.get("PhysicalResourceId") == physical_id and one["ResourceStatus"] in _LET_GO for one in found
            )
            if (
                found
                and not is_let_go
                and found[0]["StackId"] != stack_id
                and physical_id not in self.own_ids(stack_id)
            ):
                return found[0]["StackName"]
        return None

    def retains_replaced(self, owner: Owner) -> bool:
        return "UpdateReplacePolicy" in self.metadata(owner).get(RETAINED_KEY, ())

    def has_adopted(self, owner: Owner) -> bool:
        """A stack keeps its events, each with the properties of its resource, for as long as it exists."""
        own = (one for one in self._events(owner.stack_id) if one["LogicalResourceId"] == owner.logical_id)
        return any(re.search(r'(?<!\\)"Adopt"\s*:\s*"', one.get("ResourceProperties", "")) for one in own)

    def template(self, stack_id: str) -> Mapping[str, Any]:
        """Empty unless it is JSON."""
        body = self._client.get_template(StackName=stack_id)["TemplateBody"]
        return body if isinstance(body, Mapping) else {}

    def metadata(self, of: Owner) -> Mapping[str, Any]:
        with ignoring(_MISSING):
            found = self._client.describe_stack_resource(StackName=of.stack_id, LogicalResourceId=of.logical_id)
            return dict(json.loads(found["StackResourceDetail"].get("Metadata") or "{}"))
        return {}

    def holder(self, physical_ids: tuple[str, ...], tags: Tags) -> Owner | None:
        claimants = [Owner.of(tags)]
        if CLOUDFORMATION_STACK_TAG in tags and _NATIVE_LOGICAL_ID in tags:
            claimants.append(Owner(tags[CLOUDFORMATION_STACK_TAG], tags[_NATIVE_LOGICAL_ID]))
        return next((owner for owner in claimants if owner and self._holds(owner, physical_ids)), None)

    def is_request_current(self, request: Request[Any], *, rolling_back: bool) -> bool:
        stack = self.describe(request.owner.stack_id)
        status = stack["StackStatus"] if stack else ""
        wanted = ("UPDATE_ROLLBACK_IN_PROGRESS",) if rolling_back else _DEPLOYING
        return status in wanted

    def _ids_within(self, stack_id: str) -> Iterator[str]:
        for held in self.held(stack_id):
            yield held.physical_id
            if held.type == NESTED_STACK and held.physical_id:
                with ignoring("^AccessDenied"):
                    yield from self._ids_within(held.physical_id)
        # A resource that this deploy has replaced is listed under its new id, though the old one exists until the end.
        with ignoring("^AccessDenied"):
            for event in self._events(stack_id):
                if event.get("PhysicalResourceId") == stack_id and not event["ResourceStatus"].endswith("IN_PROGRESS"):
                    return
                yield event.get("PhysicalResourceId", "")

    def _events(self, stack_id: str) -> Iterator[Mapping[str, Any]]:
        """The newest come first."""
        return paginate(self._client, "describe_stack_events", StackName=stack_id)

    def _first_event_of_deploy(self, stack_id: str) -> datetime | None:
        began: datetime | None = None
        for event in self._events(stack_id):
            if event.get("PhysicalResourceId") != stack_id or event["ResourceType"] != NESTED_STACK:
                continue
            # A stack can report more than once that it is being deployed.
            if event["ResourceStatus"] in _DEPLOYING:
                began = event["Timestamp"]
            elif began or event["ResourceStatus"].endswith("_COMPLETE"):
                break
        return began

    def _holds(self, owner: Owner, physical_ids: tuple[str, ...]) -> bool:
        if self.describe(owner.stack_id) is None:
            return False
        with ignoring(_MISSING):
            held = self._client.describe_stack_resource(StackName=owner.stack_id, LogicalResourceId=owner.logical_id)
            resource = held["StackResourceDetail"]
            if resource["ResourceStatus"] in _DEPLOYING:
                return True  # It may be the one that is being made, whose id the stack does not know yet.
            let_go = resource["ResourceStatus"] in _LET_GO
            return not let_go and resource.get("PhysicalResourceId") in physical_ids
        return False


def _spellings(ids: Collection[str]) -> set[str]:
    """A stack knows a role by its name."""
    return {spelling for one in ids for spelling in (one, one.rpartition("/")[2])}
