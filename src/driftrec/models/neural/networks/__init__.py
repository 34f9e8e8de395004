"""The networks and their training. Every module here imports PyTorch."""
