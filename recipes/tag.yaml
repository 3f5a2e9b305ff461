# Tagging starter: names in synthetic sentences, offline, in under a minute.
# For your own data, add data.train=sentences.conll.
task: tagging
data:
  sample: 3000  # synthetic sentences, used only while data.train is not set
