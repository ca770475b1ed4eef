"""The erasure log: a keyed hash of each erased id, with the end of its do-not-visit entry."""
