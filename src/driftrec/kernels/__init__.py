"""Vector primitives, top-k, growing arrays, and the executor that runs blocks of work."""
