"""Computes an environment's `ec2Configuration`.

Batch overwrites the whole list, but a stack may declare only a part.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model.changes import FieldChange
from ...model.undeclared import keep_undeclared_live_values
from .model import ComputeEnvironmentModel
from .records import BatchMachineImage
from .rules import DEFAULT_ECS_IMAGE_TYPE, EC2, ECS_GPU_IMAGE_TYPE, default_ecs_image_types, default_eks_image_types


def desired_machine_images(
    desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel, earlier: Sequence[ComputeEnvironmentModel]
) -> Sequence[BatchMachineImage] | None:
    """Return the AMI settings that the environment should have, or None if the stack has never declared any."""
    before = [image for one in earlier for image in one.images or ()]
    live_images = _live_machine_images(desired, current)
    # Changing the image ends jobs, so the GPU image is added only with a change that replaces instances anyway.
    is_due = desired.instance_types != current.instance_types or any(one.declares_image_type for one in earlier)
    images = desired.images or (
        _default_machine_images(desired) if before or (is_due and _may_choose_gpu_image(desired, live_images)) else None
    )
    return images and [
        keep_undeclared_live_values(image, _machine_image_of_type_or_first(image.image_type, live_images), before)
        for image in images
    ]


def desired_image_type(desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel) -> str:
    """Return the `image_type` that the environment should have. A GPU image that is still needed is kept."""
    keeps_drivers = current.image_type == ECS_GPU_IMAGE_TYPE and _needs_gpu_image(desired)
    return ECS_GPU_IMAGE_TYPE if keeps_drivers else desired.image_type


def with_amis_for_new_environment(
    wanted: ComputeEnvironmentModel, desired: ComputeEnvironmentModel, before: ComputeEnvironmentModel
) -> ComputeEnvironmentModel:
    """Return the model with the AMI settings for a new environment. `before` is the environment being replaced."""
    fitted = (
        _default_machine_images(desired)
        if _may_choose_gpu_image(desired, _live_machine_images(desired, before))
        else None
    )
    return with_complete_machine_image_list(wanted.replace(images=wanted.images or fitted), before)


def lacks_gpu_drivers(desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel) -> bool:
    """Whether the environment has GPU instance types but no NVIDIA image, although the stack chose no image."""
    live_images = _live_machine_images(desired, current)
    return _may_choose_gpu_image(desired, live_images) and not any(
        image.image_type.endswith("NVIDIA") for image in live_images
    )


def refused_image_type_changes(
    desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel
) -> Iterator[FieldChange]:
    """Refuse a switch to the default AMI type if Batch cannot update the environment's instances in place.

    The switch does not change the hash of the create-only settings, so it causes no replacement either.
    """
    is_asked_for = desired.image_type_is_declared and desired.image_type == DEFAULT_ECS_IMAGE_TYPE
    if is_asked_for and desired.cannot_update_instances and current.image_type != DEFAULT_ECS_IMAGE_TYPE:
        fix = f"it was made with {current.image_type}. To replace it, give images=[batch.EcsMachineImage()] instead."
        yield FieldChange("image_type", current.image_type, desired.image_type, refusal_reason=fix)


def with_complete_machine_image_list(
    wanted: ComputeEnvironmentModel, current: ComputeEnvironmentModel
) -> ComputeEnvironmentModel:
    """Return the model with the full `ec2Configuration` list to send. `image_type` sets only the first AMI's type."""
    live_images = _live_machine_images(wanted, current)
    if wanted.images or wanted.eks_cluster:
        return wanted.replace(images=wanted.images or live_images or None)
    # Batch accepts each image type once, so an existing image of the wanted type moves to the first position.
    first = _machine_image_of_type_or_first(wanted.image_type, live_images) or BatchMachineImage()
    others = [image for image in live_images[1:] if image is not first]
    return wanted.replace(images=[first.replace(image_type=wanted.image_type), *others])


def _needs_gpu_image(model: ComputeEnvironmentModel) -> bool:
    is_left_open = model.capacity == EC2 and not (model.eks_cluster or model.declares_image_type or model.images)
    return is_left_open and ECS_GPU_IMAGE_TYPE in default_ecs_image_types(model.instance_types)


def _may_choose_gpu_image(desired: ComputeEnvironmentModel, live_images: Sequence[BatchMachineImage]) -> bool:
    """Whether the provider may pick the GPU image. A custom AMI is kept, because it may have the GPU drivers."""
    return _needs_gpu_image(desired) and not any(image.image_id for image in live_images)


def _default_machine_images(model: ComputeEnvironmentModel) -> list[BatchMachineImage]:
    usual = default_eks_image_types if model.eks_cluster else default_ecs_image_types
    types = [model.image_type] if model.declares_image_type else usual(model.instance_types)
    return [BatchMachineImage(image_type=image_type) for image_type in types]


def _live_machine_images(
    desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel
) -> Sequence[BatchMachineImage]:
    """Return the environment's current AMI settings, or none if it moves between ECS and EKS, whose AMIs differ."""
    return current.images or [] if bool(desired.eks_cluster) == bool(current.eks_cluster) else []


def _machine_image_of_type_or_first(image_type: str, images: Sequence[BatchMachineImage]) -> BatchMachineImage | None:
    return min(images, key=lambda image: image.image_type != image_type, default=None)
