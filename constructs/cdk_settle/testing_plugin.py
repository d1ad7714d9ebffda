"""The pytest plugin. pytest loads it wherever cdk-settle is installed, so it imports LocalCloud only on use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .testing import LocalCloud


@pytest.fixture
def local_cloud() -> Iterator[LocalCloud]:
    """A fresh `cdk_settle.testing.LocalCloud`, which deploys CDK stacks in this process."""
    from .testing import LocalCloud

    with LocalCloud() as cloud:
        yield cloud
