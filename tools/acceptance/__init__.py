"""`make acceptance`: takes each kind through its life in one account, and probes what the library assumes of AWS.

docs/contributing/real-account.md is its manual.
"""
