"""What can go wrong in the test cloud."""


class AwsError(Exception):
    """A refusal by a service. The caller sees it as the matching botocore ClientError."""

    def __init__(self, code: str, message: str = "", status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status


class Killed(BaseException):
    """Raise it from a hook to end the running invocation as a timeout or a lack of memory would."""


class UsageError(AssertionError):
    """The test asks for something that the test cloud does not model, or that CloudFormation refuses outright."""


class ResourceFailed(Exception):
    """CloudFormation could not create, update or delete a resource."""

    def __init__(self, reason: str, status_reason: str | None = None) -> None:
        super().__init__(reason)
        self.status_reason = status_reason or reason
        """As the stack's events word it, where CloudFormation adds words of its own."""
