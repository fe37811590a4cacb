"""Other programs' models, turned into ours. Their configs are read as data, and nothing in them is run."""
