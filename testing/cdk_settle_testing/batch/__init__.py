"""An emulation of AWS Batch. `service.py` defines it for the test cloud."""
