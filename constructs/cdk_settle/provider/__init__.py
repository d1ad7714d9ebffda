"""The Lambda function, waiter and policies that serve a stack's custom resources."""
