"""CSV and Parquet files in, predictions out. docs/files.md gives the rules."""
