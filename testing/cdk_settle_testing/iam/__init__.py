"""An emulation of IAM authorization: the permissions that a call requires, and whether policies grant them."""
