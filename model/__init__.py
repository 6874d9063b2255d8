"""A compact T5 in PyTorch, and its pretraining on a corpus that c4forge built."""
