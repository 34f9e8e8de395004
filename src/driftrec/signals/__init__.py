"""What `drift` knows: memory, neighbours, streams, taste and trend, and the blend of them."""
