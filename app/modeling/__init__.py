"""Features, training and scoring, from the database to `models`."""
