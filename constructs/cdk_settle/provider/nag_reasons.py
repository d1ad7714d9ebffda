"""The reasons for the cdk-nag findings that the library's functions and the provider cannot avoid."""

from ..synth.nag_findings import SERVICE_LINKED_ROLE, WILDCARD_RESOURCE, NagReason

FUNCTION = (
    NagReason("Function", "L1", "The runtime is pinned to the one that the handlers are tested for"),
    NagReason("Role/DefaultPolicy", WILDCARD_RESOURCE, "Lambda needs these for a VPC or tracing, on all resources"),
)
PROVIDER = (
    NagReason("Waiter", "SF1", "The handler logs each step; the waiter's data holds the signed response URL"),
    NagReason("WaiterRole/DefaultPolicy", WILDCARD_RESOURCE, "X-Ray's actions have no resource type"),
    NagReason("WaiterPolicy", r"IAM5.*:execution:<SettleProviderWaiter.Name>:\*", "Only its own waiter's runs"),
    NagReason(
        "(Waiter|Adoption)Policy",
        r"IAM5.*:stack/\*",
        "Only to read its root stack, or the stack of a resource that is being adopted",
    ),
    NagReason(
        "WaiterPolicy", r"IAM5.*:stack/.+/\*\]", "Only to read the stacks of its own root, whose ids are generated"
    ),
    NagReason(r"\w+Policy", SERVICE_LINKED_ROLE, "AWS names service-linked roles"),
)
