"""Defines the error that LocalCloud raises for a mistake in a test."""


class LocalCloudError(Exception):
    """The test asks for something that `cdk` or CloudFormation would refuse outright, or that is not emulated.

    A deploy that starts and then fails raises nothing: see its `Result`.
    """
