"""Made-up substitutes for resources that are not emulated, or that a stack uses but does not create."""
