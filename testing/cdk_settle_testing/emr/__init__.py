"""An emulation of Amazon EMR. `service.py` holds its descriptor."""
