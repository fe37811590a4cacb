"""A folder for each tab, beside the parts that they share. They show results, and compute nothing."""
