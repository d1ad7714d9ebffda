"""The parts that all emulated services share: the clock, resource records, paging and tags."""
