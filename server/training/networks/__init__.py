"""Training of the two networks that extract a melody, on random mixes whose melody is known."""
