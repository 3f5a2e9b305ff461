task: translation
out: w/translate
seed: 1
precision: float32
batch_size:
max_input_length: 4096
cuda_graphs: true
data:
  dir:
  train:
  valid:
  test:
  columns: {}
  header:
  separator:
  encoding: utf-8
  max_length:
  batch_tokens: 256
  cache:
  sample: 60
optimizer:
  name: adamw
  lr: 0.02
  weight_decay: 0.01
  args: {}
  l1: 0.0
  l2: 0.0
  average:
  schedule: linear
  warmup_steps:
validation:
  metric:
  every_steps:
  max_examples: 10
  patience:
checkpoint:
  every_steps:
  every_minutes: 10.0
trainer:
  max_epochs:
  max_steps: 30
  precision: 32-true
  gradient_clip_val: 1.0
  accumulate_grad_batches: 1
  logger: true
  callbacks: []
  accelerator: cpu
tokenizer:
  type: sentencepiece
  vocab_size:
  algorithm: unigram
  model:
target_tokenizer:
features:
model:
  cell: lstm
  embedding_size: 8
  hidden_size: 8
  encoder_layers: 2
  bidirectional: true
  residual: true
  norm: layer
  dropout: 0.2
  decoder_layers: 2
  attention: luong
  score:
  alignment: global
  input_feeding: true
  tie_embeddings: true
  label_smoothing: 0.1
search:
  method: greedy
  length_penalty: 1.0
  min_length: 1
  max_length: 8
metrics:
- bleu
- chrf
bleu_tokenizer: auto
