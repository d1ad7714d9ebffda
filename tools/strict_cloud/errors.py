"""The one way in which anything behind the clients refuses a call."""


class AwsError(Exception):
    """A refusal by a service. The caller sees it as the matching botocore ClientError."""

    def __init__(self, code: str, message: str = "", status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status
