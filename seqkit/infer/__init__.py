"""The model folder, prediction and scoring. This package never imports Lightning."""
