"""A campaign in the field: inspectors, day lists, and the outcomes of leads."""
