# Parts of speech in UD English ParTUT (Cristina Bosco and Manuela Sanguinetti; CC BY-NC-SA 4.0).
# Get github.com/UniversalDependencies/UD_English-ParTUT, gzip the training file, and give the folder
# as data.dir=FOLDER.
task: tagging
data:
  train: en_partut-ud-train.conllu.gz
  valid: en_partut-ud-dev.conllu
  test: en_partut-ud-test.conllu
model:
  embedding_size: 64
  encoder_layers: 2
  residual: false
  token_dropout: 0.3
  adversarial: 0
  output: softmax
optimizer: {lr: 0.006, weight_decay: 0.3}
trainer: {max_epochs: 36}
