"""From labelled data sets to cached examples, split by patient."""
