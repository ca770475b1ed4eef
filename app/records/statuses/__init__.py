"""The table that classifies each contract status as active or inactive."""
