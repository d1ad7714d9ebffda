"""Plans a deploy from a cloud assembly, the deployed stack and the live resources. Saves and applies plans."""
