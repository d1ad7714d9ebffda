"""Describes the EBS volumes of an EMR cluster's nodes."""

from __future__ import annotations

from dataclasses import dataclass

from aws_cdk import Size
from aws_cdk import aws_ec2 as ec2


@dataclass(frozen=True)
class EmrVolume:
    """One or more identical EBS volumes to attach to each node of an instance group or fleet.

    Changing them replaces the cluster on the primary nodes and on the core group, and is refused on a task group. On
    the core and task fleets, a change holds for the nodes that EMR starts from then on.

    Args:
        size: The size of each volume, in whole GiB.
        volume_type: The EBS volume type. EMR supports all types but io2. Default: gp3.
        count: How many of these volumes each node gets. Default: 1.
        iops: The I/O operations per second to provision for each volume. It is optional for gp3, required for io1, and
            refused for other types. Default: 3,000 for gp3.
        throughput: The throughput to provision for each gp3 volume, in MiB/s. Default: 125.
    """

    size: Size
    volume_type: ec2.EbsDeviceVolumeType | None = None
    count: int = 1
    iops: int | None = None
    throughput: int | None = None
