"""The order in which CloudFormation creates, updates, cleans up, rolls back and deletes.

MiniStack keeps its API, change sets, intrinsic functions and most resource types. Its own engine sends no Delete after
a failed Create, and gives a nested stack neither a clean-up phase nor a rollback, so this one takes its place.
"""
