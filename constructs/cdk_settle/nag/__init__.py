"""Support for cdk-nag: rules for the library's custom resources, and acknowledgments of unavoidable findings."""

from importlib.util import find_spec

if find_spec("cdk_nag") is None:
    raise ImportError("cdk_settle.nag needs cdk-nag 3: pip install 'cdk-settle[nag]'")

from .acknowledgments import acknowledge_inherent_findings
from .checks import SettleChecks

__all__ = ["SettleChecks", "acknowledge_inherent_findings"]
