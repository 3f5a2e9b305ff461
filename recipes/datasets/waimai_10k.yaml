# Chinese reviews of food deliveries, two classes (compiled by SophonPlus).
# Get datasets/waimai_10k from github.com/SophonPlus/ChineseNlpCorpus, split it, and give the folder
# as data.dir=FOLDER.
task: classification
data:
  train: train.csv.gz
  valid: val.csv
  test: test.csv
  columns: {text: review}
validation: {max_examples: 2000}  # all of it
model: {members: 5}
