"""Storage of customers, readings, inspections, events, areas and supplies."""
