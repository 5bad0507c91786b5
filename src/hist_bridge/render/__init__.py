"""Conversations and cards as text. No I/O."""
