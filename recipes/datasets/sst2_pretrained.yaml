# As sst2.yaml, which says where to get the data, on frozen RoBERTa features (Liu et al., 2019).
task: classification
data:
  train: train.tsv.gz
  valid: dev.tsv
  test: test.tsv
  columns: {text: sentence}
features: {model: FacebookAI/roberta-base}
