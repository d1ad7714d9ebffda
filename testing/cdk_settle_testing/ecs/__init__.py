"""An emulation of Amazon ECS. `service.py` defines it for the test cloud."""
