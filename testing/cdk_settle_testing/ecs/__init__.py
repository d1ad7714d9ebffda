"""An emulation of Amazon ECS. `service.py` holds its descriptor."""
