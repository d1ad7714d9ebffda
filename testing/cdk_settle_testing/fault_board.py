"""The pending faults of one or more accounts, with the accounts and services in which they can occur."""

from collections.abc import Iterator
from contextlib import contextmanager

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.pending_faults import PendingFaults
from cdk_settle_testing.core.records import Record
from cdk_settle_testing.service import Service


class FaultBoard(PendingFaults):
    """Clouds that are given the same board share its pending faults."""

    def __init__(self) -> None:
        super().__init__()
        self.accounts: list[Account] = []
        self.services: dict[str, Service] = {}

    @contextmanager
    def turn_with(self, name: str, kind: str | None = None) -> Iterator[tuple[Account, Record]]:
        """Lock the account that has the resource with this name, id or ARN, and yield the account and the record."""
        owners = [account for account in self.accounts if _has(account, name, kind)]
        if not owners:
            raise LookupError(f"the cloud has no {kind or 'resource'} called {name!r}")
        if len(owners) > 1:
            raise LookupError(f"{name!r} is in more than one account or Region: give its ARN")
        with owners[0].turn():
            yield owners[0], owners[0].find(name, kind)


def _has(account: Account, name: str, kind: str | None) -> bool:
    with account.turn():
        try:
            account.find(name, kind)
        except LookupError:
            return False
    return True
