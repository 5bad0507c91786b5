"""Per host: who is calling, and how to install into it and start it."""
