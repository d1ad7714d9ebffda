"""The cdk-settle command. It runs the Lambda handlers' code locally, with the user's AWS credentials."""
