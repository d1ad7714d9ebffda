"""The cdk-settle command. It drives the handlers' own runtime with the operator's credentials.

The logic prints nothing and can be called in process::

    account = Account(boto3.Session())
    inventory.take(account)
    drift.detect(account, "App")
"""
