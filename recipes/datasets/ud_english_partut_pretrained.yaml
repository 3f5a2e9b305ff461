# As ud_english_partut.yaml, which says where to get the data, on frozen RoBERTa features (Liu et al., 2019).
task: tagging
data:
  train: en_partut-ud-train.conllu.gz
  valid: en_partut-ud-dev.conllu
  test: en_partut-ud-test.conllu
features: {model: FacebookAI/roberta-base}
