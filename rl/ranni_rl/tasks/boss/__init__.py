"""What the dodge, move and fight tasks share."""
