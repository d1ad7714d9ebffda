"""Does the same for every stack of an app. One that fails hides no other, and fails the command in the end."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from botocore.exceptions import NoCredentialsError, ProfileNotFound

from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_handlers.deployed.errors import CommandError
from cdk_settle_handlers.model.wording import list_first_few

from .access import Access
from .output.errors import explain
from .planning.unread import Unread

T = TypeVar("T")


@dataclass
class Visit(Generic[T]):
    """What came of one stack."""

    artifact: StackArtifact
    account: str | None
    region: str | None
    result: T | None = None
    error: str | None = None
    unread: Unread = field(default_factory=Unread)
    other_gaps: list[str] = field(default_factory=list)

    @property
    def gaps(self) -> list[str]:
        """What the result lacks. Each follows the words "Not checked:"."""
        return [*self.other_gaps, *self.unread.gaps] if self.result else []

    def document(self) -> dict[str, Any]:
        return {
            "account": self.account,
            "region": self.region,
            "stack": self.artifact.stack_name,
            "stack_path": self.artifact.path,
            "error": self.error,
            "gaps": self.gaps,
        }


def visit_each(
    access: Access, folder: Path, work: Callable[[Account, Visit[T]], T | None], warn: Callable[[str], None]
) -> Iterator[Visit[T]]:
    warn_once = cache(warn)
    for artifact in StackArtifact.in_deploy_order(folder):
        visit = Visit[T](artifact, artifact.account, artifact.region)
        try:
            account = access.look_up(artifact, visit.unread, warn_once)
            visit.account, visit.region = account.id, account.region
            visit.result = work(account, visit)
        except (NoCredentialsError, ProfileNotFound, BrokenPipeError):
            raise  # Every other stack would fail in the same way.
        except Exception as error:
            visit.error = explain(error)
        yield visit


def require_all(visits: Sequence[Visit[T]], done: str) -> None:
    """`done` is what was done to each, such as "planned"."""
    if failed := [one for one in visits if one.error]:
        first, *others = (one.artifact.path for one in failed)
        more = f" Nor could {list_first_few(others)}." if others else ""
        raise CommandError(f"stack {first} could not be {done}: {str(failed[0].error).rstrip('.')}.{more}")
