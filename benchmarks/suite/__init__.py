"""`make bench`: every feature through Python, the command and HTTP, beside the peers."""
