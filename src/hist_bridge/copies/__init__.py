"""Masked copies of conversations, which outlive their agent's clean-up or travel to another machine."""
