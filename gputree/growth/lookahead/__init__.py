"""Growth that judges a test by the tree that can be grown below it."""
