"""Pictures of a model and of its training, as Matplotlib figures, and each run's report."""
