"""Tests that an AWS managed policy can be attached by its real ARN, and by no other ARN."""


def test_policy_needs_its_own_path(cloud, once, refused):
    cloud.iam.create_role(RoleName="role", AssumeRolePolicyDocument="{}")
    arn = "arn:aws:iam::aws:policy/service-role/AWSBatchServiceRole"

    with refused("NoSuchEntity"):
        once("iam").attach_role_policy(RoleName="role", PolicyArn=arn.replace("service-role/", ""))
    once("iam").attach_role_policy(RoleName="role", PolicyArn=arn)

    (attached,) = cloud.iam.list_attached_role_policies(RoleName="role")["AttachedPolicies"]
    assert attached["PolicyArn"] == arn
