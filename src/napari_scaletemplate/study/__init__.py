"""Many images: the batch, stored results, review order, shape statistics, the report."""
