"""Builds and publishes a release: the wheel, the sdist and the Construct Hub listing.

See docs/contributing/publishing.md.
"""
