"""Builds the CloudWatch metrics that constructs offer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from constructs import IConstruct

if TYPE_CHECKING:
    from aws_cdk.aws_cloudwatch import Metric


def create_cloudwatch_metric(
    owner: IConstruct, namespace: str, name: str, dimensions: Mapping[str, str], options: Mapping[str, Any]
) -> Metric:
    from aws_cdk.aws_cloudwatch import Metric  # The module is slow to import, and most apps use no metric.

    settings = {"namespace": namespace, "metric_name": name, "dimensions_map": dimensions, **options}
    return Metric(**settings).attach_to(owner)
