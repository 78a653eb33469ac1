"""What runs inside the two sandboxes. It has only the standard library, and holds no secret."""
