"""What is known of a field by a point of the season, as arrays to learn from."""
