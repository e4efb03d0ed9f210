"""The types that all kernel sets share, and the protocol that each of them fulfils."""
