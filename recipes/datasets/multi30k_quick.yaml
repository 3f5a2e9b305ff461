# Multi30k, German to English: the shortest way to 40 BLEU.
# See multi30k.yaml for the data, and give its folder as data.dir=FOLDER.
task: translation
data:
  train: {source: train.de, target: train.en}
  valid: {source: val.de, target: val.en}
  test: {source: test2016.de, target: test2016.en}
  batch_tokens: 1280
tight_batches: true
tokenizer: {algorithm: bpe, vocab_size: 5000}
model: {dropout: 0.1}
optimizer: {lr: 0.005, weight_decay: 0.1}
validation: {every_steps: 100000, max_examples: 100}  # only at the end
trainer: {max_epochs: 5}
