"""What the object network makes of marks and boxes."""
