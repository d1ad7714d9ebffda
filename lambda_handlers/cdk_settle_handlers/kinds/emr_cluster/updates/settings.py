"""Reads and updates the settings of a running cluster that each have their own API call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from botocore import xform_name

from ....model import api
from ....model.bindings import UpdateCall
from ....model.changes import Change, compare
from ....model.fields import Field
from ..model.cluster import EmrClusterModel
from ..reading.details import ClusterDetails

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient


def read(details: ClusterDetails, desired: EmrClusterModel) -> EmrClusterModel:
    """Read the settings that one API call can update. All other fields of the result have their defaults."""
    return api.canonical(EmrClusterModel, details.read(field for field, _ in api.updatable_fields(desired)))


def diff(current: EmrClusterModel, wanted: EmrClusterModel, previous: EmrClusterModel | None) -> Iterator[Change]:
    for change in compare(current, wanted):
        if change.field != EmrClusterModel.visible_to_all_users.name:
            yield change
        elif wanted.visible_to_all_users or (previous and previous.visible_to_all_users):
            # EMR ignores VisibleToAllUsers=False and reports True, so the value is sent once and is never drift.
            yield replace(change, must_read_back=False)


def send(
    emr: EMRClient,
    cluster_id: str,
    field: Field[Any],
    call: UpdateCall,
    wanted: EmrClusterModel,
    current: EmrClusterModel,
) -> None:
    members = api.update_request(call.operation, wanted, current, [field.name])
    operation = call.remove_operation if call.remove_operation and not members else call.operation
    # EMR's Set* operations take a list of cluster ids in JobFlowIds.
    target = {"JobFlowIds": [cluster_id]} if operation.startswith("Set") else {"ClusterId": cluster_id}
    getattr(emr, xform_name(operation))(**target, **members)
