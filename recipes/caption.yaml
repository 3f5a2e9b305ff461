# Captioning starter: synthetic pictures of shapes, offline, in about two minutes.
# For your own photographs, add data.train=captions.csv features.model=facebook/dinov2-small
task: captioning
features: null  # a small CNN learns from scratch, so that nothing is downloaded
data:
  sample: 800  # synthetic pictures, used only while data.train is not set
