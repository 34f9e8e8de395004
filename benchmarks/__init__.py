"""Speed and quality, measured beside other libraries. Run one as `python -m benchmarks.NAME`."""
