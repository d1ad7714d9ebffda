"""Several test clouds, one for each account and Region, joined by STS and CDK's lookup roles."""

import json
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from aws_cdk import App

from cdk_settle_handlers.deployed.assembly import StackArtifact
from cdk_settle_testing import AwsError, Cloud, DeploymentEmulator, Timings
from cdk_settle_testing.iam.policy import RequiredPermission, statements_allow
from cdk_settle_testing.moto_services.ec2_and_iam import aws_managed_policies
from tests.support.stacks import make_provider_handler

HOME, PROD, REGION = "000000000000", "111111111111", "us-east-1"


@cache
def lookup_role_allows(action):
    """As in CDK's bootstrap template: AWS's ReadOnlyAccess, without kms:Decrypt."""
    statements = aws_managed_policies()["ReadOnlyAccess"]["Document"]["Statement"]
    dont_read_secrets = {"Effect": "Deny", "Action": "kms:Decrypt", "Resource": "*"}
    return statements_allow([*statements, dont_read_secrets], RequiredPermission(action, "*"), lambda _: {})


def synthesize(folder, declare):
    app = App(outdir=str(folder), context={"aws:cdk:disable-asset-staging": True}, stack_traces=False)
    declare(app)
    app.synth()
    return folder


def write_assembly(folder, **stacks):
    """Each stack is a template, or a template and what its artifact has besides."""
    Path(folder).mkdir(exist_ok=True)
    artifacts = {}
    for name, stack in stacks.items():
        template, more = stack if isinstance(stack, tuple) else (stack, {})
        (folder / f"{name}.json").write_text(json.dumps(template))
        properties = {"templateFile": f"{name}.json", **more.get("properties", {})}
        artifacts[name] = {"type": "aws:cloudformation:stack", **more, "properties": properties}
    (folder / "manifest.json").write_text(json.dumps({"artifacts": artifacts}))
    return folder


class Organization:
    """Stands in for the boto3 session of an operator in the account HOME."""

    region_name = REGION

    def __init__(self, closing):
        self.assumed = []
        """The parameters of each AssumeRole."""
        self.accounts_denying_assume_role = set()
        """The accounts whose lookup role the operator may not assume."""
        self.denied = set()
        """The actions that nobody may take, and the names of the stacks that nobody may read."""
        self._closing, self._worlds = closing, {}

    def world(self, account=HOME, region=REGION):
        if (account, region) not in self._worlds:
            cloud = self._closing.enter_context(Cloud(account=account, region=region, timings=Timings.instant()))
            identity = {"Account": account, "Arn": f"arn:aws:sts::{account}:assumed-role/any/session"}
            cloud.register_api_implementation(
                "sts", SimpleNamespace(assume_role=self._assume, get_caller_identity=lambda: identity)
            )
            cloud.before_call.append(self._authorize)
            self._worlds[account, region] = DeploymentEmulator(cloud, make_provider_handler)
        return self._worlds[account, region]

    def deploy(self, folder):
        for stack in StackArtifact.in_deploy_order(folder):
            world = self.world(stack.account or HOME, stack.region or REGION)
            result = world.stack(stack.stack_name).deploy(stack.template)
            assert result.ok, result.failures

    def calls(self, principal):
        return [call for world in self._worlds.values() for call in world.cloud.calls if call.principal == principal]

    def client(self, service, region_name, aws_session_token=None, **options):
        account, principal = (aws_session_token, "lookup") if aws_session_token else (HOME, "operator")
        return self.world(account, region_name).cloud.session(principal).client(service, **options)

    def _assume(self, **params):
        self.assumed.append(params)
        account = params["RoleArn"].split(":")[4]
        if account in self.accounts_denying_assume_role:
            raise AwsError("AccessDenied", f"not authorized to perform: sts:AssumeRole on {params['RoleArn']}", 403)
        return {"Credentials": {"AccessKeyId": "test", "SecretAccessKey": "test", "SessionToken": account}}

    def _authorize(self, call):
        action = f"{'elasticmapreduce' if call.service == 'emr' else call.service}:{call.operation}"
        is_beyond_the_role = call.principal == "lookup" and not lookup_role_allows(action)
        is_denied = call.principal in ("lookup", "operator") and {action, call.params.get("StackName")} & self.denied
        if is_beyond_the_role or is_denied:
            raise AwsError("AccessDeniedException", f"not authorized to perform: {action}", 403)
