"""What is particular to training DOR."""
