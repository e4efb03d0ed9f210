"""The one way to the rows: a row source, and the stores that it makes."""
