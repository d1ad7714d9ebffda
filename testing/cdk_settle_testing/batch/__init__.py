"""An emulation of AWS Batch. `service.py` holds its descriptor."""
