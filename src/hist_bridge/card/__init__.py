"""The handoff card: a conversation → events → a ledger → the card. It reads neutral actions, and knows no vendor."""
