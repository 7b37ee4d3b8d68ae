"""What all algorithms share: the user's profile, filters, top-N, paging, fallback and explanations."""
