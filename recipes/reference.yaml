# The reference model for speed comparisons: Multi30k German to English, 16 million parameters.
# It is the usual model of other toolkits, not the most accurate one. See datasets/multi30k.yaml
# for the data, and give its folder as data.dir=FOLDER.
task: translation
data:
  train: {source: train.de, target: train.en}
  valid: {source: val.de, target: val.en}
  test: {source: test2016.de, target: test2016.en}
  batch_tokens: 2304  # about 2,000 real target tokens
tight_batches: true
tokenizer: {algorithm: unigram, vocab_size: 8000}
model:
  cell: lstm
  embedding_size: 256
  hidden_size: 512
  encoder_layers: 2
  decoder_layers: 2
  attention: luong
  score: general
  input_feeding: true
  tie_embeddings: false
  residual: false
  norm: none
  dropout: 0.3
  label_smoothing: 0.1
optimizer: {name: adamw, lr: 0.003}
trainer: {max_epochs: 10}
