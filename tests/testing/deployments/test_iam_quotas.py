"""Tests the quotas that "IAM and AWS STS quotas" in the IAM User Guide states."""

import json

from tests.testing.deployments.toy import allow, policy, role

MANAGED = "IAM::ManagedPolicy"


def of_size(characters, kind="IAM::Policy"):
    def written(name):
        return policy(allow("s3:GetObject", f"arn:aws:s3:::{name}"), kind=kind)

    frame = json.dumps(written("")["Properties"]["PolicyDocument"], separators=(",", ":"))
    return written("x" * (characters - len(frame)))


def role_with(*statements, **policies):
    own = role("lambda", *statements)
    if not statements:
        del own["Properties"]["Policies"]
    return {"Resources": {"Role": own, **policies}}


def test_the_inline_policies_of_a_role_share_10240_characters(stack):
    assert stack.deploy(role_with(A=of_size(6000), B=of_size(4240))).ok

    for larger in (
        role_with(A=of_size(6000), B=of_size(4241)),
        role_with(allow("s3:GetObject"), A=of_size(6000), B=of_size(4240)),
    ):
        result = stack.deploy(larger)
        assert result.status == "UPDATE_ROLLBACK_COMPLETE"
        assert "Maximum policy size of 10240 bytes exceeded for role" in result.reason


def test_a_role_that_is_too_large_by_itself_rolls_back(stack):
    result = stack.deploy(role_with(allow("s3:GetObject", "arn:aws:s3:::" + "x" * 10_240)))

    assert (result.status, "Maximum policy size" in result.reason) == ("ROLLBACK_COMPLETE", True)


def test_a_policy_that_an_update_removes_counts_until_the_clean_up(stack):
    assert stack.deploy(role_with(A=of_size(6000))).ok

    assert "Maximum policy size" in stack.deploy(role_with(B=of_size(6000))).reason
    assert stack.deploy(role_with()).ok
    assert stack.deploy(role_with(B=of_size(6000))).ok


def test_a_managed_policy_takes_6144_characters(stack):
    assert stack.deploy(role_with(A=of_size(6144, MANAGED), B=of_size(10_240))).ok

    assert "PolicySize: 6144" in stack.deploy(role_with(A=of_size(6145, MANAGED))).reason


def test_a_role_takes_ten_managed_policies(stack):
    ten = role_with(**{f"P{n}": of_size(200, MANAGED) for n in range(10)})
    assert stack.deploy(ten).ok

    eleven = role_with(**{f"P{n}": of_size(200, MANAGED) for n in range(11)})
    assert "PoliciesPerRole: 10" in stack.deploy(eleven).reason
    ten["Resources"]["Role"]["Properties"]["ManagedPolicyArns"] = ["arn:aws:iam::aws:policy/ReadOnlyAccess"]
    assert "PoliciesPerRole: 10" in stack.deploy(ten).reason
