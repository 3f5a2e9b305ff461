# Speech starter: synthetic made-up words, offline, in about two minutes.
# For your own data, add data.train=manifest.tsv, with the columns audio and text.
task: speech_ctc
data:
  sample: 200  # synthetic clips, used only while data.train is not set
