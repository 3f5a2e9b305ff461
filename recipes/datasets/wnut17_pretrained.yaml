# As wnut17.yaml, which says where to get the data, on frozen RoBERTa features (Liu et al., 2019).
task: tagging
data:
  train: train.conll
  valid: dev.conll
  test: test.conll
validation: {max_examples: 2000}  # all of it
features: {model: FacebookAI/roberta-base}
