"""The loss estimate: energy and money a year, in total and by region."""
