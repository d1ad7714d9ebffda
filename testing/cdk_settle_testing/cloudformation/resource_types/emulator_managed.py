"""The base class of the resource types that a `DeploymentEmulator` runs itself, such as roles and functions."""

from cdk_settle_testing.cloudformation.resource_types.base import NativeResource
from cdk_settle_testing.emulator_services import EmulatorServices


class NativeResourceStoredInEmulator(NativeResource):
    emulator: EmulatorServices
