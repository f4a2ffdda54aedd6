"""Every click and article revision, as Parquet, and the two ways in: files and topics."""
