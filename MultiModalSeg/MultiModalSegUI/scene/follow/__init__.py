"""A follow-up in the scene: the chosen exams, its nodes and its views."""
