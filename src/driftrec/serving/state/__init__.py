"""The state directory: a snapshot, the events before it, and the journal of all that followed."""
