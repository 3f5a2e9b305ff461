# As ud_english_partut.yaml, which says where to get the data, on frozen BERT features (Devlin et al., 2019).
task: tagging
data:
  train: en_partut-ud-train.conllu.gz
  valid: en_partut-ud-dev.conllu
  test: en_partut-ud-test.conllu
features: {model: google-bert/bert-base-cased, layers: [0, 1, 2, 3, 4, 5, 6, 7, 8]}
model: {output: softmax, token_dropout: 0.3, adversarial: 0}
optimizer: {weight_decay: 0.3}
trainer: {max_epochs: 16}
