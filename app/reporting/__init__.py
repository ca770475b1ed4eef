"""Read-only reports: evaluations, campaign results, data quality and energy balance."""
