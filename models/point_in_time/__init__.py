"""Point-in-time lookups: the version of each record that was known on a given date."""
