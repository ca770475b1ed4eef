"""Import mappings: column names, units and options."""
