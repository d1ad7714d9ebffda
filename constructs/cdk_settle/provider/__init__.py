"""The Lambda function, polling state machine and IAM policies that serve a stack's custom resources."""
