# The AWD-LSTM of Merity et al. (2018) on Penn Treebank: 24 million parameters, for a GPU.
# It has their sizes and regularisers, but one dropout rate, and AdamW with a moving average in
# place of averaged SGD. See ptb.yaml for the data, and give its folder as data.dir=FOLDER.
task: generation
data:
  train: ptb.train.txt.gz
  valid: ptb.valid.txt.gz
  test: ptb.test.txt.gz
  batch_tokens: 1400
bptt: 70
tokenizer: {type: words, split: spaces}
model:
  embedding_size: 400
  hidden_size: 1150
  layers: 3
  projection: false
  residual: false
  norm: none
  dropout: 0.4
  embedding_dropout: 0.1
  weight_drop: 0.5
  activation_penalty: 2
  change_penalty: 1
optimizer: {lr: 0.002, weight_decay: 0.1, average: 0.9999}
trainer: {max_epochs: 150, gradient_clip_val: 0.25}
validation: {max_examples: 4000}
