# Multi30k, German to English: the most accurate single model. It takes over two hours on one core.
# See multi30k.yaml for the data, and give its folder as data.dir=FOLDER.
task: translation
data:
  train: {source: train.de, target: train.en}
  valid: {source: val.de, target: val.en}
  test: {source: test2016.de, target: test2016.en}
model: {hidden_size: 384, dropout: 0.25, r_drop: 4}
optimizer: {lr: 0.004, weight_decay: 0.1, average: 0.999}
validation: {every_steps: 800}
trainer: {max_epochs: 42}
