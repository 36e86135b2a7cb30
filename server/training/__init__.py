"""Makes every weight file that ships; see docs/training.md. Nothing else imports this package, or PyTorch."""
