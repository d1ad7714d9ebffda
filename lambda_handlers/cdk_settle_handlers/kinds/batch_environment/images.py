"""Batch takes an environment's images only as a whole, though a stack may declare just a part of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model.changes import Change
from ...model.undeclared import keep_undeclared
from .model import ComputeEnvironmentModel
from .records import Image
from .rules import EC2, ECS_GPU_IMAGE, ECS_IMAGE, default_eks_images, usual_ecs_images


def declared(
    desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel, earlier: Sequence[ComputeEnvironmentModel]
) -> Sequence[Image] | None:
    """The images to hold the environment to. None if the stack has never declared any."""
    before = [image for one in earlier for image in one.images or ()]
    held = _held(desired, current)
    # A new image ends jobs, so one for GPUs comes only with a change that takes new instances anyway.
    is_due = desired.instance_types != current.instance_types or any(one.names_an_image_type for one in earlier)
    images = desired.images or (_usual(desired) if before or (is_due and _is_ours_to_fit(desired, held)) else None)
    return images and [keep_undeclared(image, _nearest(image.image_type, held), before) for image in images]


def first_type(desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel) -> str:
    """The `image_type` to hold the environment to."""
    keeps_drivers = current.image_type == ECS_GPU_IMAGE and _wants_drivers(desired)
    return ECS_GPU_IMAGE if keeps_drivers else desired.image_type


def for_a_new_one(
    wanted: ComputeEnvironmentModel, desired: ComputeEnvironmentModel, before: ComputeEnvironmentModel
) -> ComputeEnvironmentModel:
    """With the images to create it with. `before` is its predecessor."""
    fitted = _usual(desired) if _is_ours_to_fit(desired, _held(desired, before)) else None
    return spelt_out(wanted.replace(images=wanted.images or fitted), before)


def lacks_drivers(desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel) -> bool:
    """Whether it has GPUs and only the plain image, though the stack never asked for that."""
    held = _held(desired, current)
    return _is_ours_to_fit(desired, held) and not any(image.image_type.endswith("NVIDIA") for image in held)


def refusals(desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel) -> Iterator[Change]:
    """The fingerprint cannot tell the plain image from none, so asking for it would otherwise pass unnoticed."""
    is_asked_for = desired.image_type_is_declared and desired.image_type == ECS_IMAGE
    if is_asked_for and desired.is_frozen and current.image_type != ECS_IMAGE:
        fix = f"it was made with {current.image_type}. To replace it, give images=[batch.EcsMachineImage()] instead."
        yield Change("image_type", current.image_type, desired.image_type, refusal=fix)


def spelt_out(wanted: ComputeEnvironmentModel, current: ComputeEnvironmentModel) -> ComputeEnvironmentModel:
    """With the images to send. `image_type` alone is the type of the first, and leaves the rest as it is."""
    held = _held(wanted, current)
    if wanted.images or wanted.eks_cluster:
        return wanted.replace(images=wanted.images or held or None)
    # A type can be listed only once, so an image that has it already takes the place of the first.
    first = _nearest(wanted.image_type, held) or Image()
    others = [image for image in held[1:] if image is not first]
    return wanted.replace(images=[first.replace(image_type=wanted.image_type), *others])


def _wants_drivers(model: ComputeEnvironmentModel) -> bool:
    is_left_open = model.capacity == EC2 and not (model.eks_cluster or model.names_an_image_type or model.images)
    return is_left_open and ECS_GPU_IMAGE in usual_ecs_images(model.instance_types)


def _is_ours_to_fit(desired: ComputeEnvironmentModel, held: Sequence[Image]) -> bool:
    """A custom AMI that someone set may well be the one with the drivers."""
    return _wants_drivers(desired) and not any(image.image_id for image in held)


def _usual(model: ComputeEnvironmentModel) -> list[Image]:
    usual = default_eks_images if model.eks_cluster else usual_ecs_images
    types = [model.image_type] if model.names_an_image_type else usual(model.instance_types)
    return [Image(image_type=image_type) for image_type in types]


def _held(desired: ComputeEnvironmentModel, current: ComputeEnvironmentModel) -> Sequence[Image]:
    """Those for ECS are of no use on EKS, nor the other way round."""
    return current.images or [] if bool(desired.eks_cluster) == bool(current.eks_cluster) else []


def _nearest(image_type: str, images: Sequence[Image]) -> Image | None:
    return min(images, key=lambda image: image.image_type != image_type, default=None)
