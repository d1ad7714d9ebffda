"""This package has the create, update and delete logic that all resource types share. It names no AWS service."""
