# Headlines from the leads of news stories (AG's corpus, by Antonio Gulli; selected by Zhang, Zhao and LeCun, 2015).
# From data/ag_news_csv/test.csv of github.com/mhjabreel/CharCnn_Keras, write JSON Lines with the keys
# text and headline, split 90/5/5, and give the folder as data.dir=FOLDER.
task: translation
data:
  train: train.jsonl.gz
  valid: val.jsonl
  test: test.jsonl
  columns: {source: text, target: headline}
metrics: [rouge_l, rouge_1, rouge_2]
tokenizer: {vocab_size: 8000}
model: {copy_attention: true, embedding_size: 128, hidden_size: 128, encoder_layers: 1, decoder_layers: 1, dropout: 0.3}
search: {no_repeat_ngram: 2}
optimizer: {weight_decay: 0.1}
trainer: {max_epochs: 8}
