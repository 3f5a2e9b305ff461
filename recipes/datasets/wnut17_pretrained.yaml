# As wnut17.yaml, which says where to get the data, on frozen RoBERTa features (Liu et al., 2019).
task: tagging
data:
  train: train.conll
  valid: dev.conll
  test: test.conll
validation: {max_examples: 2000}  # all of it
features: {model: FacebookAI/roberta-base, layers: [6, 7, 8, 9, 10, 11, 12]}
model: {encoder_layers: 2, dropout: 0.3, token_dropout: 0.05, adversarial: 0.015}
trainer: {max_epochs: 10}
outside_penalty: 1.5  # the held-out sets have more names than the training set
