"""EC2, IAM, S3 and every other service that moto emulates."""
