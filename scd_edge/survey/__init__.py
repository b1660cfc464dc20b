"""`scd compare`: from two photos, folders or videos to pairs, their changes, and a report."""
