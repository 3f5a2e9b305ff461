# Oracle's daily close from 1995 to 2014, a month ahead, as Yahoo Finance exports it.
# Get datas/orcl-1995-2014.txt from github.com/mementum/backtrader, name it yahoo_ORCL.csv, and give
# the folder as data.dir=FOLDER. Another vendor's export works as data.train=FILE.
task: forecasting
data: {train: yahoo_ORCL.csv}
