"""Passes each API call through the hooks, injected errors and rate limits to its service, and logs the call."""

from collections.abc import Callable
from contextlib import nullcontext

from botocore import xform_name
from botocore.exceptions import ReadTimeoutError

from cdk_settle_testing.api import resource_schemas
from cdk_settle_testing.api.call import Call
from cdk_settle_testing.api.throttle import Throttle
from cdk_settle_testing.core.account import Account
from cdk_settle_testing.core.records import JsonDict, deep_copy
from cdk_settle_testing.errors import AwsError, Killed
from cdk_settle_testing.service import Service

ADMIN_PRINCIPAL = "admin"
Hook = Callable[[Call], object]


class CallDispatcher:
    def __init__(self, account: Account, call_moto: Callable[[Call], JsonDict] | None = None) -> None:
        self.account = account
        self.calls: list[Call] = []
        self.before_call: list[Hook] = []
        self.after_call: list[Hook] = []
        self.service_objects: dict[str, object] = {}
        self.admin_acts_for: str | None = None
        """If this principal is set, the calls of the admin principal are attributed to it and not to the test."""
        self._call_moto = call_moto
        self.services: dict[str, Service] = {}
        self.throttles: dict[str, Throttle] = {}

    def send(self, call: Call) -> JsonDict:
        """Answer one attempt.

        If a hook raises anything other than AwsError first, the call is neither run nor logged.
        """
        runs_hooks = call.principal != ADMIN_PRINCIPAL
        try:
            for hook in tuple(self.before_call) if runs_hooks else ():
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
            if runs_hooks:
                self._run_after_hooks(call)
            raise
        if runs_hooks:
            self._run_after_hooks(call)
        return call.response

    def serve(self, call: Call) -> JsonDict:
        """Return the service's response, without running hooks or logging the call."""
        account, is_admin = self.account, call.principal == ADMIN_PRINCIPAL
        name = f"{call.service}:{call.operation}"
        if not is_admin and (error := account.take_fault(f"{name} fails")):
            raise AwsError(error.code, error.message, error.status)
        if name == "cloudformation:DescribeType":
            return resource_schemas.describe_type(account.region, call.params)
        method = xform_name(call.operation)
        if method_of_object := getattr(self.service_objects.get(call.service), method, None):
            self._check_rate_limit(call)
            return method_of_object(**deep_copy(call.params)) or {}
        service = self.services.get(call.service)
        if service and method in service.operations:
            return self._run_operation(service, method, call)
        if service or self._call_moto is None:
            raise AwsError("NotEmulated", f"The test cloud does not serve {name}.")
        return self._call_moto(call)

    def _run_operation(self, service: Service, method: str, call: Call) -> JsonDict:
        account, is_admin = self.account, call.principal == ADMIN_PRINCIPAL
        with account.locked(is_admin=is_admin, caller=self.admin_acts_for if is_admin else call.principal):
            self._check_rate_limit(call)
            ignored = not is_admin and account.take_fault(f"{call.service}:{call.operation} has no effect")
            try:
                with account.without_effect() if ignored else nullcontext():
                    response: JsonDict = deep_copy(service.operations[method](account, deep_copy(call.params)))
            except AwsError as error:
                raise AwsError(error.code, service.reword_error(account, error.message), error.status) from None
            return response

    def _check_rate_limit(self, call: Call) -> None:
        if self.account.timings.throttling and call.principal != ADMIN_PRINCIPAL and call.service in self.throttles:
            self.throttles[call.service].take_token(call.operation, self.account.clock.now())

    def _run_after_hooks(self, call: Call) -> None:
        try:
            for hook in tuple(self.after_call):
                hook(call)
            name = f"{call.service}:{call.operation}"
            if call.error is None and self.account.take_fault(f"{name} kills"):
                raise Killed(f"after {name}")
            if call.error is None and self.account.take_fault(f"{name} loses its reply"):
                raise ReadTimeoutError(endpoint_url=name)
        except BaseException:
            call.reply_lost = True
            raise
