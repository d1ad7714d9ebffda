"""SSM: AWS publishes the latest machine images as public parameters, and MiniStack knows only a few of them."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

from ministack.services import ssm

from local_cloud.server.patching import wrap

_PUBLIC_IMAGE = re.compile(r"/aws/service/(ami-.+|.+/image_id)")


def install() -> None:
    wrap(ssm, "resolve_parameter_value", _with_public_images)


def _with_public_images(original: Callable[..., str | None], name: str, *args: Any, **kwargs: Any) -> str | None:
    value = original(name, *args, **kwargs)
    if value is None and _PUBLIC_IMAGE.fullmatch(name):
        return f"ami-{hashlib.sha256(name.encode()).hexdigest()[:17]}"
    return value
