"""From the splits that a recipe names to encoded training data and validation records."""
