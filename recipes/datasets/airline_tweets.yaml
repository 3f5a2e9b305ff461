# Twitter US Airline Sentiment, three classes (CrowdFlower and its annotators, 2015).
# Get Tweets.csv from github.com/ruchitgandhi/Twitter-Airline-Sentiment-Analysis, split it into CSV
# files with the columns label and text, and give the folder as data.dir=FOLDER.
task: classification
data:
  train: train.csv.gz
  valid: val.csv
  test: test.csv
validation: {max_examples: 2000}  # all of it
