"""What comes in and goes out, with one definition for topics and files."""
