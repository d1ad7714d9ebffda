"""The CDK apps of the stages. Only this package loads CDK."""

import os
import sys

from local_cloud.environment import PROJECT

os.environ["CDK_VALIDATION"] = "false"
os.environ.setdefault("JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION", "20")
# The examples are not installed.
sys.path.append(str(PROJECT))
