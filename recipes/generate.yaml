# Generation starter: a language model of synthetic stories, offline, in under a minute.
# For your own text, add data.train=book.txt.
task: generation
data:
  sample: 3000  # synthetic stories, used only while data.train is not set
