from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from cdk_settle_testing import Cloud, Timings
from cdk_settle_testing.api.clients import botocore_service_model, validate_request_parameters


@pytest.fixture(autouse=True)
def no_metadata_service(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def cloud():
    """Yield a cloud whose transitions take one second. Afterwards, check each response against botocore's model."""
    with Cloud(timings=Timings.brief()) as cloud:
        yield cloud
    for call in cloud.calls:
        if call.service in ("ecs", "batch", "emr") and call.response and call.operation != "DescribeJobs":
            shape = botocore_service_model(call.service).operation_model(call.operation).output_shape
            validate_request_parameters(without_empty_tags(call.response), SimpleNamespace(input_shape=shape))


def without_empty_tags(value):
    """Remove empty tag maps, which Batch returns although its API model requires at least one entry."""
    if isinstance(value, dict):
        return {key: without_empty_tags(item) for key, item in value.items() if (key, item) != ("tags", {})}
    return [without_empty_tags(item) for item in value] if isinstance(value, list) else value


@pytest.fixture
def once(cloud):
    """Return a function that creates a client that does not retry, with the principal "handler"."""
    return lambda service: cloud.session("handler").client(service, config=Config(retries={"total_max_attempts": 1}))


@pytest.fixture
def refused():
    @contextmanager
    def refused(code, message=""):
        with pytest.raises(ClientError, match=message or None) as caught:
            yield
        assert caught.value.response["Error"]["Code"] == code

    return refused


@pytest.fixture
def make_account():
    def make_account(ec2, iam):
        vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        groups = [ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc)["GroupId"] for name in "abc"]
        # EMR requires this rule in a service access group. The third group can serve as that group for the first.
        home = {
            "IpProtocol": "tcp",
            "FromPort": 9443,
            "ToPort": 9443,
            "UserIdGroupPairs": [{"GroupId": groups[0]}],
        }
        ec2.authorize_security_group_ingress(GroupId=groups[2], IpPermissions=[home])
        iam.create_instance_profile(InstanceProfileName="profile")
        return SimpleNamespace(
            vpc=vpc,
            subnet=ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"],
            groups=groups,
            role=iam.create_role(RoleName="role", AssumeRolePolicyDocument="{}")["Role"]["Arn"],
        )

    return make_account


@pytest.fixture
def account(cloud, make_account):
    """Create a private subnet, three security groups, a role and an instance profile."""
    return make_account(cloud.ec2, cloud.iam)
