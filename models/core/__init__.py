"""Types, frame schemas, array helpers and errors."""
