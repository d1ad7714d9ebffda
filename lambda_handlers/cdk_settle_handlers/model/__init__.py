"""Fields, their types and their places in AWS's API. It is pure: synth imports it, so it may not import boto3."""
