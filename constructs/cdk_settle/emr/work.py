"""The bootstrap actions and steps that an EMR cluster runs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..props.errors import InvalidProps
from ..props.tokens import is_cdk_token

if TYPE_CHECKING:
    from aws_cdk import aws_kms as kms

ActionOnFailure = Literal["CONTINUE", "CANCEL_AND_WAIT", "TERMINATE_CLUSTER"]


class RunningSteps(Enum):
    """What becomes of an EMR cluster's running and pending steps when the cluster is replaced or deleted."""

    FINISH = "FINISH"
    """A replaced cluster ends once the steps that others submitted have finished, however long they take. A removal
    waits for them, and is refused if they take too long. A destroy does not wait."""
    PROTECT = "PROTECT"
    """A replacement, removal or destroy fails before it changes anything, and names the steps."""
    CANCEL = "CANCEL"
    """The cluster ends at once, which cancels the steps."""


@dataclass(frozen=True)
class EmrBootstrapAction:
    """A script that runs on every node before the applications start. Changing it replaces the cluster.

    Args:
        name: The name of the bootstrap action, as the EMR console and failure messages show it. Changing it replaces
            the cluster.
        script: The script to run, as a local file or an s3:// or file:// URI. A local file is uploaded as an asset, and
            the nodes are allowed to read a script on S3. Changing it replaces the cluster.
        args: The arguments to pass to the script. A string is passed exactly as given, so for an s3:// object call
            `bucket.grant_read(cluster)`. A `Path` is a local file, which is uploaded as an asset and passed as its S3
            URI. Changing it replaces the cluster. Default: none.
    """

    name: str
    script: str | Path
    args: Sequence[str | Path] = ()


@dataclass(frozen=True)
class EmrStep:
    """A unit of work that a cluster runs once.

    A new or changed step is submitted to the running cluster. Only a cluster with `keep_alive=False` is replaced.

    Args:
        name: The name of the step, as the EMR console shows it. To run a step again, give it a new name.
        args: The arguments to pass to the step's JAR. A string is passed exactly as given. A `Path` is a local file,
            which is uploaded as an asset and passed as its S3 URI, so that editing it changes the step. Default: none.
        jar: The location of the JAR that the step runs. If it is on S3, the nodes are allowed to read it. A `Path` is a
            local file, which is uploaded as an asset. Default: command-runner.jar, which runs `args` as a command.
        main_class: The name of the Java class that the step starts. Default: the main class in the JAR's manifest.
        action_on_failure: What the cluster does if the step fails. Default: CONTINUE.
        properties: The Java properties that the step's JAR runs with. Default: none.
        log_uri: The S3 location of this step's logs. The nodes are allowed to write there. Default: the cluster's
            `log_uri`.
        log_encryption_key: The KMS key that encrypts this step's logs. Default: the cluster's `log_encryption_key`.
    """

    name: str
    args: Sequence[str | Path] = ()
    jar: str | Path = "command-runner.jar"
    main_class: str | None = None
    action_on_failure: ActionOnFailure = "CONTINUE"
    _: KW_ONLY
    properties: Mapping[str, str] | None = None
    log_uri: str | None = None
    log_encryption_key: kms.IKey | None = None

    @classmethod
    def spark(
        cls,
        name: str,
        application: str | Path,
        *,
        args: Sequence[str] = (),
        main_class: str | None = None,
        conf: Mapping[str, str] | None = None,
        deploy_mode: Literal["cluster", "client"] = "cluster",
        action_on_failure: ActionOnFailure = "CONTINUE",
        log_uri: str | None = None,
        log_encryption_key: kms.IKey | None = None,
    ) -> EmrStep:
        """Make a step that runs a Spark application with spark-submit.

        Args:
            name: The name of the step, as the EMR console shows it. To run a step again, give it a new name.
            application: The Python file or JAR to run, as a local file or a URI. A local file is uploaded as an asset,
                so that editing it changes the step. The nodes are allowed to read a file on S3.
            args: The arguments to pass to the Spark application. Default: none.
            main_class: The name of the Java class that the step starts. It applies only if `application` is a JAR.
                Default: the main class in the JAR's manifest.
            conf: The Spark properties to set for this step alone. Default: none.
            deploy_mode: Where the Spark driver runs: in a YARN container for "cluster", or on the primary node for
                "client". Default: cluster.
            action_on_failure: What the cluster does if the step fails. Default: CONTINUE.
            log_uri: The S3 location of this step's logs. The nodes are allowed to write there. Default: the cluster's
                `log_uri`.
            log_encryption_key: The KMS key that encrypts this step's logs. Default: the cluster's `log_encryption_key`.
        """
        if deploy_mode not in ("cluster", "client"):
            raise InvalidProps(f"step {name!r}: deploy_mode is {deploy_mode!r}, but must be 'cluster' or 'client'")
        if not isinstance(args, list | tuple):
            found = "one string" if isinstance(args, str) else f"of type {type(args).__name__}"
            raise InvalidProps(f"step {name!r}: args is {found}, but must be a list with one entry an argument")
        if not isinstance(conf, Mapping | None):
            raise InvalidProps(f"step {name!r}: conf is of type {type(conf).__name__}, but must be a mapping")
        command: list[str | Path] = ["spark-submit", "--deploy-mode", deploy_mode]
        command += ["--class", main_class] if main_class else []
        for key, value in (conf or {}).items():
            command += ["--conf", f"{key}={str(value).lower() if isinstance(value, bool) else value}"]
        return cls(
            name,
            [*command, parse_local_path_or_uri(application, f"step {name!r}: application"), *args],
            action_on_failure=action_on_failure,
            log_uri=log_uri,
            log_encryption_key=log_encryption_key,
        )


class StepFileUri(str):
    """A step argument that is the URI of a file, which the nodes must be allowed to read."""


def parse_local_path_or_uri(location: str | Path, prop: str) -> StepFileUri | Path:
    if not isinstance(location, str | os.PathLike):
        raise InvalidProps(f"{prop} is {location!r}, but must be the path of a local file, or a URI")
    if isinstance(location, str) and (":/" in location[2:] or is_cdk_token(location)):
        return StepFileUri(location)
    return Path(location)
