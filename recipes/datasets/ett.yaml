# ETTh1, seven hourly variables of a power transformer, 96 hours ahead (Zhou et al., 2021).
# Get ETT-small/ETTh1.csv from github.com/zhouhaoyi/ETDataset, gzip it, and give the folder as data.dir=FOLDER.
task: forecasting
data: {train: ETTh1.csv.gz}
split: {train: 8640, valid: 2880, test: 2880}  # the usual 12, 4 and 4 months
horizon: 96
context: 720
