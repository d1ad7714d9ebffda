"""EC2, IAM's records, S3 and every other service that moto stands in for."""
