"""An emulation of Amazon EMR. `service.py` defines it for the test cloud."""
