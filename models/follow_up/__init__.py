"""Whether consumption rose after the repair of a confirmed loss."""
