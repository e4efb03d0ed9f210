"""Row stores: each keeps the rows of a growing tree's nodes in its own way."""
