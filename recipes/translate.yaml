# Translation starter: synthetic German to English, offline, in about two minutes.
# For your own data, add data.train=pairs.tsv, or data.train.source=FILE data.train.target=FILE.
task: translation
data:
  sample: 3500  # synthetic pairs, used only while data.train is not set
