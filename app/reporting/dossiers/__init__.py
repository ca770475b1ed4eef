"""The dossier: the printable evidence of one confirmed loss, for the customer."""
