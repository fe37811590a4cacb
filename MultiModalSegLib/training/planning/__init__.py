"""From a request and its cases to a recipe."""
