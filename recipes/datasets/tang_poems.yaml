# Tang poems of a given form (compiled by JackeyGao and the chinese-poetry contributors; MIT).
# From github.com/chinese-poetry/chinese-poetry, make JSON Lines with `text` and `form`, which is
# wuyan_jueju, qiyan_jueju, wuyan_lushi or qiyan_lushi, and give the folder as data.dir=FOLDER.
task: generation
data:
  train: train.jsonl.gz
  valid: val.jsonl
  test: test.jsonl
  columns: {label: form}
  batch_tokens: 768
tokenizer: {type: characters}
search: {temperature: 0.8}
model: {embedding_size: 128, hidden_size: 384, dropout: 0.3, embedding_dropout: 0.15, weight_drop: 0}
trainer: {max_epochs: 16}
