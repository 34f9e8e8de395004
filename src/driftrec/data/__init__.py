"""The event log, with its ids, times and attributes, and the ways to get one."""
