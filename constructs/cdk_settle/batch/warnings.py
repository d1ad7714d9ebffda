"""Synth warnings for settings that Batch accepts, but that are unlikely to work as intended."""

from __future__ import annotations

import re
from collections.abc import Iterator

from cdk_settle_handlers.kinds.batch_environment.model import ComputeEnvironmentModel
from cdk_settle_handlers.kinds.batch_environment.rules import (
    discontinued_ami_message,
    discontinued_ami_types,
    lacks_al2023_support,
)


def compute_environment_warnings(model: ComputeEnvironmentModel) -> Iterator[tuple[str, str]]:
    """The id and the text of each warning, for an environment whose instances Batch launches."""
    for image_type in discontinued_ami_types(model.image_type, model.images):
        kept = "An existing one goes on working, but cannot be replaced"
        yield "retiredImage", f"{discontinued_ami_message(image_type)}. {kept}."

    has_own_ami = model.launch_template or any(image.image_id for image in model.images or ())
    is_on_2023 = not any(re.search(r"AL2(_|$)", one) for one in _machine_image_types(model))
    if is_on_2023 and not has_own_ami and (old := next(filter(lacks_al2023_support, model.instance_types), None)):
        unsupported = f"instance_types has {old}, which Batch's Amazon Linux 2023 images do not fully support"
        yield "imageWithoutGpuDrivers", f"{unsupported}. Use a newer family, or give an AMI of your own in images."

    least = min(map(_min_vcpus_of_instance_type, model.instance_types), default=0)
    if model.allocation_strategy == "BEST_FIT" and not model.spot and model.max_vcpus < least:
        yield (
            "noInstanceFits",
            f"max_vcpus is {model.max_vcpus}, but the smallest of instance_types has {least} or more. With BEST_FIT, "
            "Batch would launch no instance: raise max_vcpus.",
        )


def _machine_image_types(model: ComputeEnvironmentModel) -> list[str]:
    return [image.image_type for image in model.images] if model.images else [model.image_type]


def _min_vcpus_of_instance_type(instance_type: str) -> int:
    size = re.search(r"\.([0-9]*)xlarge$", instance_type)
    return 4 * int(size[1] or 1) if size else 1
