"""What runs at deploy time, in the provider's Lambda function and behind the cdk-settle command."""
