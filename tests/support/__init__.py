"""Builders of made-up histories, and clients of the server."""
