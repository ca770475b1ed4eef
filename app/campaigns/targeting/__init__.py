"""Tips, which add customers to campaigns, and the do-not-visit list, which excludes them."""
