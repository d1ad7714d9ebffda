"""What the services share: time, records, paging and tags."""
