"""The plain fields of a running cluster, which each have a call of their own."""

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
from ..reading.details import Details

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient


def read(details: Details, desired: EmrClusterModel) -> EmrClusterModel:
    """The other fields are at their defaults."""
    return api.canonical(EmrClusterModel, details.read(field for field, _ in api.updatable(desired)))


def diff(current: EmrClusterModel, wanted: EmrClusterModel, previous: EmrClusterModel | None) -> Iterator[Change]:
    for change in compare(current, wanted):
        if change.field != EmrClusterModel.visible_to_all_users.name:
            yield change
        elif wanted.visible_to_all_users or (previous and previous.visible_to_all_users):
            # AWS ignores False, and reads back True. So it is sent when it is newly declared, and is never drift.
            yield replace(change, verify=False)


def send(
    emr: EMRClient,
    cluster_id: str,
    field: Field[Any],
    call: UpdateCall,
    wanted: EmrClusterModel,
    current: EmrClusterModel,
) -> None:
    members = api.update_request(call.operation, wanted, current, [field.name])
    operation = call.remove if call.remove and not members else call.operation
    # EMR's older calls take a list of clusters.
    target = {"JobFlowIds": [cluster_id]} if operation.startswith("Set") else {"ClusterId": cluster_id}
    getattr(emr, xform_name(operation))(**target, **members)
