"""What the model remembers, and how a batch of events changes it. Start at `model.py`."""
