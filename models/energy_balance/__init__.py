"""The energy balance: the energy supplied to each area against the energy billed in it."""
