"""The path of every call: hooks, injected errors, throttling, the service, the log."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

from botocore import xform_name
from botocore.exceptions import ReadTimeoutError

from cdk_settle_testing import batch, ecs, emr
from cdk_settle_testing.api import registry
from cdk_settle_testing.api.throttle import Throttle
from cdk_settle_testing.api.wording import worded
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import Doc, clone
from cdk_settle_testing.errors import AwsError, Killed

ADMIN = "admin"
MODELLED_SERVICES = {"ecs": ecs.operation, "batch": batch.operation, "emr": emr.operation}
_READ_VERBS = ("Describe", "List", "Get", "Head", "Filter", "Lookup", "Search", "Simulate", "Validate")


@dataclass
class Call:
    """One attempt on the wire."""

    principal: str
    service: str
    operation: str
    params: Doc
    time: float
    error: str | None = None
    response: Doc | None = field(default=None, repr=False)
    reply_lost: bool = False  # A hook raised after the cloud had acted; `error` and `response` are what it did.
    user_agent: str = field(default="", repr=False)

    @property
    def is_write(self) -> bool:
        return not self.operation.startswith(_READ_VERBS)


Hook = Callable[[Call], object]


class Gateway:
    def __init__(self, account: Account, fall_through: Callable[[Call], Doc] | None = None) -> None:
        self.account = account
        self.calls: list[Call] = []
        self.before_call: list[Hook] = []
        self.after_call: list[Hook] = []
        self.registered: dict[str, object] = {}
        self.acting_for: str | None = None
        """On whose behalf the admin's calls are made, if not the test's."""
        self._fall_through = fall_through
        self._throttle = Throttle()

    def send(self, call: Call) -> Doc:
        """Answer one attempt. One that a hook stops with anything but an AwsError never arrived, and is not logged."""
        hooked = call.principal != ADMIN
        try:
            for hook in tuple(self.before_call) if hooked else ():
                hook(call)
        except AwsError as error:
            call.error = error.code
            self.calls.append(call)
            raise
        self.calls.append(call)
        try:
            call.response = self.serve(call)
        except AwsError as error:
            call.error = error.code
            if hooked:
                self._run_after_hooks(call)
            raise
        if hooked:
            self._run_after_hooks(call)
        return call.response

    def serve(self, call: Call) -> Doc:
        """The service's answer, without hooks or log."""
        account, privileged = self.account, call.principal == ADMIN
        name = f"{call.service}:{call.operation}"
        if not privileged and (error := account.take(f"{name} fails")):
            raise AwsError(error.code, error.message, error.status)
        if name == "cloudformation:DescribeType":
            return registry.describe_type(account.region, call.params)
        method = xform_name(call.operation)
        if served := getattr(self.registered.get(call.service), method, None):
            self._admit(call)
            return served(**clone(call.params)) or {}
        if operation := MODELLED_SERVICES.get(call.service, dict[str, None]()).get(method):
            caller = self.acting_for if privileged else call.principal
            with account.turn(privileged=privileged, caller=caller), worded(account.assumptions):
                self._admit(call)
                ignored = not privileged and account.take(f"{name} has no effect")
                with account.without_effect() if ignored else nullcontext():
                    response: Doc = clone(operation(account, clone(call.params)))
                return response
        if call.service in MODELLED_SERVICES or self._fall_through is None:
            raise AwsError("NotEmulated", f"The test cloud does not serve {name}.")
        return self._fall_through(call)

    def _admit(self, call: Call) -> None:
        if self.account.timings.throttling and call.principal != ADMIN:
            self._throttle.admit(call.service, call.operation, self.account.clock.now())

    def _run_after_hooks(self, call: Call) -> None:
        try:
            for hook in tuple(self.after_call):
                hook(call)
            name = f"{call.service}:{call.operation}"
            if call.error is None and self.account.take(f"{name} kills"):
                raise Killed(f"after {name}")
            if call.error is None and self.account.take(f"{name} loses its reply"):
                raise ReadTimeoutError(endpoint_url=name)
        except BaseException:
            call.reply_lost = True
            raise
