"""Instance groups and fleets: their sizes, scaling and configurations."""
