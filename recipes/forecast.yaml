# Forecasting starter: a synthetic daily series, offline, in under a minute.
# For your own data, add data.train=prices.csv
task: forecasting
data:
  sample: 2500  # synthetic days, used only while data.train is not set
