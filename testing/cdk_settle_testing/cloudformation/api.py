"""CloudFormation's API. This module adds the change set operations, which `cdk` uses to deploy."""

from __future__ import annotations

from typing import Any

from cdk_settle_testing.cloudformation.changes import compute_resource_changes, would_template_change_stack
from cdk_settle_testing.cloudformation.reads import (
    describe_parameters_and_tags,
    epoch_to_datetime,
    get_template_response,
    without_none_values,
)
from cdk_settle_testing.cloudformation.records import Json
from cdk_settle_testing.cloudformation.stack import Stack
from cdk_settle_testing.cloudformation.stack_state import ChangeSet
from cdk_settle_testing.cloudformation.writes import (
    CloudFormationWriteApi,
    as_validation_error,
    deploy_options_from_request,
)
from cdk_settle_testing.errors import AwsError, EmulatorUsageError

NO_CHANGES_MESSAGE = (
    "The submitted information didn't contain changes. Submit different information to create a change set."
)


class CloudFormationApi(CloudFormationWriteApi):
    @as_validation_error()
    def create_change_set(self, **params: Any) -> Json:
        emulator, name, kind = self._emulator, params["ChangeSetName"], params.get("ChangeSetType", "UPDATE")
        # The emulator ignores ImportExistingResources, which `cdk bootstrap` always sends, so creating a resource
        # that already exists fails.
        if kind == "IMPORT":
            raise AwsError("NotEmulated", "The test cloud does not import resources into a stack.")
        if kind == "CREATE":
            stack = self._emulator.find_stack(params["StackName"]) or emulator.stack(params["StackName"])
            if stack.status not in (None, "REVIEW_IN_PROGRESS"):
                raise EmulatorUsageError(f"Stack [{stack.name}] already exists and cannot be created again")
        else:
            stack = self._get_stack(params["StackName"], "Stack [{}] does not exist")
            stack.check_updatable()
        if name in stack.change_sets:
            raise AwsError("AlreadyExistsException", f"ChangeSet {name} already exists")
        template = self._template_from_request(stack, params)
        if stack.status is None:
            stack.set_status("REVIEW_IN_PROGRESS", "User Initiated")
        arn = emulator.arn("cloudformation", f"changeSet/{name}/{emulator.new_uuid()}")
        found = compute_resource_changes(stack, template) if would_template_change_stack(stack, template) else None
        stack.change_sets[name] = ChangeSet(name, arn, template, found, emulator.event_time())
        return {"Id": arn, "StackId": stack.stack_id}

    def describe_change_set(self, **params: Any) -> Json:
        stack, change_set = self._get_change_set(params)
        return (
            _change_set_summary(stack, change_set)
            | describe_parameters_and_tags(change_set.template)
            | {"Changes": change_set.changes or []}
        )

    def list_change_sets(self, **params: Any) -> Json:
        stack = self._get_stack(params["StackName"], "Stack [{}] does not exist")
        return {"Summaries": [_change_set_summary(stack, change_set) for change_set in stack.change_sets.values()]}

    @as_validation_error()
    def execute_change_set(self, **params: Any) -> None:
        stack, change_set = self._get_change_set(params)
        if change_set.changes is None:
            message = f"ChangeSet [{change_set.arn}] cannot be executed in its current status of [FAILED]"
            raise AwsError("InvalidChangeSetStatus", message)
        stack.start(change_set.template, deploy_options_from_request(params))

    def delete_change_set(self, **params: Any) -> None:
        """Delete a change set. The call succeeds if the stack exists, even if the change set does not."""
        for stack, change_set in self._find_change_sets(params):
            del stack.change_sets[change_set.name]

    def get_template(self, **params: Any) -> Json:
        if "ChangeSetName" in params:
            return get_template_response(self._get_change_set(params)[1].template)
        return super().get_template(**params)

    def _find_change_sets(self, params: Json) -> list[tuple[Stack, ChangeSet]]:
        named = params.get("StackName")
        return [
            (stack, change_set)
            for stack in ([self._get_stack(named, "Stack [{}] does not exist")] if named else self._existing_stacks())
            for change_set in stack.change_sets.values()
            if params["ChangeSetName"] in (change_set.arn, named and change_set.name)
        ]

    def _get_change_set(self, params: Json) -> tuple[Stack, ChangeSet]:
        if found := self._find_change_sets(params):
            return found[0]
        raise AwsError("ChangeSetNotFound", f"ChangeSet [{params['ChangeSetName']}] does not exist", 404)


def _change_set_summary(stack: Stack, change_set: ChangeSet) -> Json:
    empty = change_set.changes is None
    return without_none_values(
        ChangeSetName=change_set.name,
        ChangeSetId=change_set.arn,
        StackId=stack.stack_id,
        StackName=stack.name,
        CreationTime=epoch_to_datetime(change_set.created_at),
        Status="FAILED" if empty else "CREATE_COMPLETE",
        StatusReason=NO_CHANGES_MESSAGE if empty else None,
        ExecutionStatus="UNAVAILABLE" if empty else "AVAILABLE",
    )
