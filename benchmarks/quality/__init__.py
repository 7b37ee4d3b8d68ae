"""The quality of lists and predictions, beside the batch recommenders."""
