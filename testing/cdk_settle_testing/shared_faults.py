"""The pending faults of one or more accounts, with the accounts and services in which they can occur."""

from collections.abc import Iterator
from contextlib import contextmanager

from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.pending_faults import PendingFaults
from cdk_settle_testing.core.records import ResourceRecord
from cdk_settle_testing.service import EmulatedService


class SharedFaults(PendingFaults):
    """Clouds that are given the same instance share their pending faults."""

    def __init__(self) -> None:
        super().__init__()
        self.accounts: list[Account] = []
        self.services: dict[str, EmulatedService] = {}

    @contextmanager
    def lock_account_holding_resource(
        self, name: str, table_name: str | None = None
    ) -> Iterator[tuple[Account, ResourceRecord]]:
        """Lock the account that has the resource with this name, id or ARN, and yield the account and the record."""
        owners = [account for account in self.accounts if _has_resource(account, name, table_name)]
        if not owners:
            raise LookupError(f"the cloud has no {table_name or 'resource'} called {name!r}")
        if len(owners) > 1:
            raise LookupError(f"{name!r} is in more than one account or Region: give its ARN")
        with owners[0].locked():
            yield owners[0], owners[0].find_record(name, table_name)


def _has_resource(account: Account, name: str, table_name: str | None) -> bool:
    with account.locked():
        try:
            account.find_record(name, table_name)
        except LookupError:
            return False
    return True
