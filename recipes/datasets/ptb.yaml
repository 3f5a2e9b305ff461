# Penn Treebank word language modelling (Marcus et al., 1993; prepared by Mikolov et al., 2010).
# Get data/ptb.zip from github.com/timbmg/RNNLM, gzip its three files, and give the folder as data.dir=FOLDER.
task: generation
data:
  train: ptb.train.txt.gz
  valid: ptb.valid.txt.gz
  test: ptb.test.txt.gz
  batch_tokens: 1920
tokenizer: {type: words, split: spaces}
model: {dropout: 0.25, embedding_dropout: 0.05}
optimizer: {average: 0.999}
trainer: {max_epochs: 14}
validation: {max_examples: 4000}  # all of it
