"""Ratings files and catalogues, read as people have them. Start at `reader.EventFile`."""
