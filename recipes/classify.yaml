# Classification starter: the sentiment of synthetic reviews, offline, in under a minute.
# For your own data, add data.train=reviews.csv, with the columns text and label.
task: classification
data:
  sample: 4000  # synthetic reviews, used only while data.train is not set
