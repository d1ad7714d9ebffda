"""The exceptions of the test cloud."""


class AwsError(Exception):
    """An error response from a service. The caller receives it as the matching botocore ClientError."""

    def __init__(self, code: str, message: str = "", status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status


class InvocationKilled(BaseException):
    """Raise this exception from a hook to end the running Lambda invocation, as a timeout or a lack of memory would."""


class EmulatorUsageError(AssertionError):
    """The test uses a feature that is not emulated, or makes a request that CloudFormation would reject at once."""


class ResourceOperationFailed(Exception):
    """CloudFormation could not create, update or delete a resource."""

    def __init__(self, reason: str, status_reason: str | None = None) -> None:
        super().__init__(reason)
        self.status_reason = status_reason or reason
        """The failure reason as stack events show it, with any words that CloudFormation adds."""
