"""IAM: which permissions a call needs, and whether the deployed policies give them."""
