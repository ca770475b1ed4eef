"""The health report on the data feed, the active model and the schedules."""
