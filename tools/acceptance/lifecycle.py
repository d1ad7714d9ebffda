"""The life of one kind. After each stage, the service's own API must show what the stage declared."""

from dataclasses import replace

from acceptance.declarations import DOOMED, SIZE_TAG, Version
from acceptance.errors import Failed
from acceptance.kinds import Kind, Live
from acceptance.stacks import Run
from cdk_settle_handlers.deployed import drift, repair
from cdk_settle_handlers.deployed.account import Account
from cdk_settle_handlers.deployed.findings import DriftProblem

_SETTLE_SECONDS = 300


class Lifecycle:
    """Each stage builds on the one before, and returns what it saw."""

    def __init__(self, run: Run, kind: Kind) -> None:
        self._kind, self._target, self._stack = kind, run.target, run.stack(kind.name)
        self._version = Version(kind, generation=1, size=2)
        self._ids: dict[int, str] = {}
        """By generation."""

    def create(self) -> str:
        self._deploy(self._version)
        return f"It is {self._kind.ready}."

    def update(self) -> str:
        self._deploy(replace(self._version, size=4))
        return "A setting and a tag changed in place."

    def drift(self) -> str:
        account = Account(self._target.session, self._target.clock, self._target.sleep)
        if findings := drift.detect_drift(account, self._stack.name).findings:
            raise Failed(f"Drift was reported before anything had changed: {findings}")
        self._kind.resize(self._target, self._check(), 8)
        self._check(size=8)
        report = drift.detect_drift(account, self._stack.name)
        if [finding.problem for finding in report.findings] != [DriftProblem.CHANGED]:
            raise Failed(f"After one edit, the drift that was reported is {report.findings}.")
        repair.fix_drift(account, report)
        self._check()
        return "An edit from outside was reported, and fixed in place."

    def replacement(self) -> str:
        self._deploy(replace(self._version, generation=2))
        return "A new one is ready, and the old one is gone."

    def rollback(self) -> str:
        self._roll_back(replace(self._version, size=6))
        return "A change in place was undone."

    def replacement_rollback(self) -> str:
        self._roll_back(replace(self._version, generation=3))
        return "The old one was kept, and the new one is gone."

    def destroy(self) -> str:
        if self._stack.id is None:
            raise Failed("No stack was made.")
        self._stack.destroy()
        if left := self._target.watch(self._find, lambda found: not found):
            raise Failed(f"The stack is gone, but it left {left}.")
        return "Nothing is left."

    def _deploy(self, version: Version) -> None:
        self._stack.deploy(version)
        self._version = version
        self._check()

    def _roll_back(self, version: Version) -> None:
        self._stack.deploy(replace(version, doomed=True), ends="UPDATE_ROLLBACK_COMPLETE")
        if next(iter(failures := self._stack.failures()), None) != DOOMED:
            raise Failed(f"The deploy failed before the planted failure: {failures}")
        self._check()

    def _check(self, size: int | None = None) -> Live:
        """There must be one, as declared but for `size`, and with the id that it has had from its start."""
        version = self._version
        wanted = [(version.name_in(self._stack.name), self._kind.ready, size or version.size, str(version.size))]

        def summary(found: list[Live]) -> list[tuple[object, ...]]:
            return [(one.name, one.state, one.size, one.tags.get(SIZE_TAG)) for one in found]

        found = self._target.watch(self._find, lambda found: summary(found) == wanted, _SETTLE_SECONDS)
        if summary(found) != wanted:
            raise Failed(f"The API shows (name, state, setting, tag) as {summary(found)}, not {wanted}.")
        (live,) = found
        if (first := self._ids.setdefault(version.generation, live.id)) != live.id:
            raise Failed(f"{first} was replaced by {live.id}.")
        return live

    def _find(self) -> list[Live]:
        return list(self._kind.find(self._target, f"{self._stack.name}-"))


STAGES = {
    "create": Lifecycle.create,
    "update": Lifecycle.update,
    "drift": Lifecycle.drift,
    "replacement": Lifecycle.replacement,
    "rollback": Lifecycle.rollback,
    "rollback of a replacement": Lifecycle.replacement_rollback,
    "destroy": Lifecycle.destroy,
}
