"""What a fitted model says about rows."""
