"""What kind of test a node gets, and which one."""
