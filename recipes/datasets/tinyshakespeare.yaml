# Shakespeare, a character at a time (compiled by Andrej Karpathy). The last lines are held out.
# Get data/tinyshakespeare/input.txt from github.com/karpathy/char-rnn, and give its folder as data.dir=FOLDER.
task: generation
data: {train: input.txt}
tokenizer: {type: characters}
model: {embedding_size: 64, dropout: 0.05, weight_drop: 0.1}
trainer: {max_epochs: 6}
validation: {max_examples: 2000}
stop_at_line_end: false
search: {max_length: 400, temperature: 0.8}
