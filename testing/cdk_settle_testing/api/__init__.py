"""The path of an API call to an emulated service: botocore clients, hooks and throttling."""
