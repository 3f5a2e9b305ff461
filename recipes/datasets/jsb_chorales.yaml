# Bach's chorales in quarter notes (split by Boulanger-Lewandowski, Bengio and Vincent, 2012).
# Get jsb-chorales-quarter.json from github.com/czhuang/JSB-Chorales-dataset, and give its folder as data.dir=FOLDER.
task: generation
content: music
data:
  train: jsb-chorales-quarter.json
  valid: jsb-chorales-quarter.json
  test: jsb-chorales-quarter.json
  batch_tokens: 1280
model: {embedding_size: 64}
trainer: {max_epochs: 30}
search: {max_length: 800}
