"""Server-rendered pages for the office and inspectors. All writes go through /v1."""
