"""The Follow up tab."""
