# Tatoeba, English to Chinese (the contributors of tatoeba.org, selected by Charles Kelly; CC BY 2.0 FR).
# Get cmn-eng.zip from manythings.org/anki, split cmn.txt into train.tsv.gz, val.tsv and test.tsv,
# and give the folder as data.dir=FOLDER.
# For Chinese to English, add data.columns.source=2 data.columns.target=1.
task: translation
data:
  train: train.tsv.gz
  valid: val.tsv
  test: test.tsv
  columns: {source: 1, target: 2}
