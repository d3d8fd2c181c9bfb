"""What the scripts in this folder share, and the parts of `cold`."""
