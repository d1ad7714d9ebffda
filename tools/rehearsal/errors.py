"""What can go wrong in a rehearsal."""


class Killed(BaseException):
    """Raise it from a hook to end the running invocation as a timeout or a lack of memory would."""


class RehearsalError(AssertionError):
    """The test asks for something that the rehearsal does not model, or that CloudFormation refuses outright."""


class ResourceFailed(Exception):
    """CloudFormation could not create, update or delete a resource. The text is the status reason."""
