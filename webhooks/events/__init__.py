"""What happened: the catalogue of types, publishing, and the feed."""
