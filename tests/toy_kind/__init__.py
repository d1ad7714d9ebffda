"""A whole kind in one folder: a MediaPackage channel group. It proves that a new kind needs no edit to shared code."""
