# A synthetic test of long memory, which an LSTM passes and an Elman cell fails.
# Train it again with model.cell=elman_tanh, then compare the two with `seqkit plot gradients`.
task: classification
sample_gap: 40
data: {sample: 4000, batch_tokens: 1024}
model:
  cell: lstm
  bidirectional: false  # reading backwards would end at the answer
  pooling: last
  residual: false
  hidden_size: 64
  embedding_size: 16
  ngrams: false
  dropout: 0.0
  token_dropout: 0.0
  adversarial: 0.0
optimizer: {lr: 0.003}
trainer: {max_epochs: 12}
