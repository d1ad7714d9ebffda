"""Applies changed configurations to the instance groups of a running cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..engine.changes import Change
from ..engine.converge import SHOW_SECONDS
from ..engine.outcomes import TryLater, Wait
from ..engine.run import Run
from ..engine.schema import Values
from .configurations import flatten, from_api, to_api, unmask
from .read_back import Described, Details, reason_of
from .sizing import seconds_since_sent

if TYPE_CHECKING:
    from mypy_boto3_emr import EMRClient

_PROP = "configurations"
_BUSY = ("PROVISIONING", "BOOTSTRAPPING", "RESIZING", "RECONFIGURING")


class Reconfiguration:
    def __init__(self, run: Run, emr: EMRClient, details: Details) -> None:
        self._run, self._emr, self._details = run, emr, details
        self._desired, self._previous = run.request.values, run.request.previous
        self._wanted = flatten(self._desired[_PROP])
        self._launched_with = flatten(from_api(details.live.described.get("Configurations", [])))
        self._age = seconds_since_sent(run, _PROP)

    def diff(self) -> Iterator[Change]:
        # The rollback of a deploy that switched reconfiguring on must undo what that deploy did.
        undoing = self._run.memo.rolling_back and self._previous and self._previous["reconfigure_in_place"]
        if not (self._desired["reconfigure_in_place"] or undoing) or (self._age is not None and self._busy()):
            return
        if kept := sorted(self._launched_with.keys() - self._wanted.keys()):
            yield _refusal(
                f"EMR cannot remove {'/'.join(kept[0])}, which the cluster was launched with. Give it another value, "
                "or turn reconfigure_in_place off to replace the cluster."
            )
        elif failed := self._failed():
            yield _refusal(
                f"EMR could not apply them to {failed.get('Name')} ({reason_of(failed) or 'no reason given'}). "
                "Correct them; the provision-node logs under log_uri name the service that did not restart."
            )
        elif self._misconfigured():
            yield Change(_PROP, None, self._desired[_PROP], secret=True)

    def send(self) -> None:
        if busy := self._busy():
            raise TryLater(f"{self._status(busy)}, and cannot be reconfigured yet")
        configurations = to_api(self._desired[_PROP])
        self._emr.modify_instance_groups(
            ClusterId=self._details.live.id,
            InstanceGroups=[
                {"InstanceGroupId": group["Id"], "ReconfigurationType": "OVERWRITE", "Configurations": configurations}
                for group in self._misconfigured()
            ],
        )

    def catching_up(self) -> Wait | None:
        busy = self._busy() if self._age is not None else None
        return Wait(self._status(busy)) if busy else None

    def for_new_group(self) -> Sequence[Values]:
        """A new group inherits what the cluster was launched with, which earlier deploys may have overridden."""
        inherits = unmask(self._launched_with, self._wanted) == self._wanted
        return [] if inherits and not self._desired["reconfigure_in_place"] else self._desired[_PROP]

    def _ours(self) -> list[Described]:
        names = {group["name"] for group in self._desired["task_groups"]}
        return [one for one in self._details.groups if one["InstanceGroupType"] != "TASK" or one.get("Name") in names]

    def _busy(self) -> Described | None:
        return next((group for group in self._ours() if group["Status"]["State"] in _BUSY), None)

    def _misconfigured(self) -> list[Described]:
        # A masked value is what was last sent.
        sent = flatten(self._previous[_PROP]) if self._previous and self._age is None else self._wanted

        def differs(group: Described, field: str) -> bool:
            return unmask(self._launched_with | flatten(from_api(group.get(field, []))), sent) != self._wanted

        # What a group was asked for is only in force once its version has been applied.
        return [
            group
            for group in self._ours()
            if differs(group, "Configurations")
            or (_is_behind(group) and differs(group, "LastSuccessfullyAppliedConfigurations"))
        ]

    def _failed(self) -> Described | None:
        """A group that has come to rest without the version that this request sent."""
        if self._age is None or self._age < SHOW_SECONDS:
            return None
        return next(filter(_is_behind, self._misconfigured()), None)

    def _status(self, group: Described) -> str:
        return f"{group.get('Name')} of {self._details.live.name} is {group['Status']['State']}"


def _is_behind(group: Described) -> bool:
    return bool(group.get("ConfigurationsVersion", 0) > group.get("LastSuccessfullyAppliedConfigurationsVersion", 0))


def _refusal(why: str) -> Change:
    return Change(_PROP, None, None, secret=True, refusal=why)
