"""The HTTP application: who may ask, what they may send, and the page."""
