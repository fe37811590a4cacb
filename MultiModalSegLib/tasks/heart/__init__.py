"""The whole heart, from a CT or an MR."""
