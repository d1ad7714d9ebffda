"""The cdk-settle command. It runs the handlers' runtime locally, with the user's AWS credentials."""
