"""Training of the melody network. Nothing else imports this package, or PyTorch."""
