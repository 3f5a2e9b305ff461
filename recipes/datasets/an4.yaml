# AN4, spelt names, numbers and dates (Acero and Carnegie Mellon University, 1991).
# Get github.com/cmusphinx/an4, write train.tsv and test.tsv from the lists in etc/ (a clip's path,
# a tab, its text without sentence markers), and give the folder as data.dir=FOLDER.
task: speech_ctc
data: {train: train.tsv, test: test.tsv}
speaker_pattern: '-(\w+)-b\.'
validation: {share: 0.08}
audio: {mels: 64}
augment: {speed: 0.15, tempo: 0.2, time_masks_per_second: 2}
optimizer: {lr: 0.003, weight_decay: 0.2}
search: {unknown_word_penalty: 10}  # the vocabulary is closed
trainer: {max_epochs: 150}
