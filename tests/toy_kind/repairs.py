def reason_not_to_repair(change, desired):
    """There is never a reason, because a description affects no running work."""
