"""What usually fixes the reasons that Batch gives for an INVALID environment, or for a refusal."""

from __future__ import annotations

from ...runtime.diagnosis import SuggestedFix

SUGGESTED_FIXES = (
    SuggestedFix(
        r"sts:AssumeRole",
        "Check that the service_role exists and trusts batch.amazonaws.com, or leave it out to use Batch's own role.",
    ),
    SuggestedFix(
        r"IamInstanceProfile|instance profile", "Check that the instance_role exists, and trusts ec2.amazonaws.com."
    ),
    SuggestedFix(
        r"not authorized to perform|AccessDenied",
        "Give the role what the reason names, and check its permissions boundary and the account's service control "
        "policies.",
    ),
    SuggestedFix(
        r"quota|LimitExceeded|limit exceeded|maximum number of",
        "Raise that quota in Service Quotas, or remove what is no longer used.",
    ),
    SuggestedFix(
        r"(insufficient|no)[\w ]{0,20}capacity",
        "EC2 has too little of those instance types in these zones. Allow more types or subnets, or try again later.",
    ),
    SuggestedFix(
        r"instances (joined|to join|from joining)|not joining",
        "The instances cannot reach ECS. Give the subnets a NAT gateway, public addresses or ECS's endpoints, and "
        "check the image and its user data.",
    ),
    SuggestedFix(r"CLIENT_ERROR.*launch ?template", "Check that the launch_template, and the version it names, exist."),
    SuggestedFix(r"CLIENT_ERROR.*key ?pair", "Check that the key_pair exists in this Region."),
    SuggestedFix(
        r"CLIENT_ERROR.*(subnet|security group)",
        "Check that the subnets and security groups exist, and are all in one VPC.",
    ),
)
