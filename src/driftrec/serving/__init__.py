"""The service: `state` is what lies on disk, `web` is HTTP, and the modules here join the two."""
