"""Declares resource fields and maps them to AWS's API. Synth imports this package, so it must not import boto3."""
