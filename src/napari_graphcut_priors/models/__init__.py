"""The fitted networks: their inference, training and files."""
