"""Loading of stored records and computation of their features, by customer partition."""
