"""The default algorithm: a blend of signals whose weights are learnt from the stream."""
