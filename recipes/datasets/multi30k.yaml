# Multi30k, German to English (Elliott, Frank, Sima'an and Specia, 2016).
# Get data/task1/raw from github.com/multi30k/dataset, unzip it, rename test_2016_flickr.* to
# test2016.*, and give the folder as data.dir=FOLDER.
task: translation
data:
  train: {source: train.de, target: train.en}
  valid: {source: val.de, target: val.en}
  test: {source: test2016.de, target: test2016.en}
optimizer: {lr: 0.005, weight_decay: 0.1, average: 0.998}
validation: {every_steps: 560}
trainer: {max_epochs: 16}
