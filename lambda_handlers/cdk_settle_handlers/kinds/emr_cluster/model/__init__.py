"""The fields, nested records and validation rules of an EMR cluster. This package makes no AWS calls."""
