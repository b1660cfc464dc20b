"""`scd timeline`: a series of one view, and each change in it once."""
