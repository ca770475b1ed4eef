"""The data report: problems in the stored records that affect training."""
