"""The base classes of the emulated AWS::* resource types, and the types of services such as EC2, IAM and S3."""
