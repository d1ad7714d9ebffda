"""Updates a running cluster's simple settings, and works out what each update would destroy."""
