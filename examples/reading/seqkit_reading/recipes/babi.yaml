# bAbI task 1, the 10k edition (Weston et al., 2015).
# Get tasks_1-20_v1-2, gzip the files in en-10k, and give the folder above that as data.dir=FOLDER.
task: reading
data:
  train: en-10k/qa1_single-supporting-fact_train.txt.gz
  test: en-10k/qa1_single-supporting-fact_test.txt.gz
trainer: {max_epochs: 4}
