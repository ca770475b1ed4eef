"""The audit log of writes, approvals and exports."""
