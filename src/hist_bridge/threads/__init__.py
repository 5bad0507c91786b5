"""One task across several conversations: the store, the copies and the merge."""
