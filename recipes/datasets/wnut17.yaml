# Rare names in social media, WNUT 2017 (Derczynski, Nichols, van Erp and Limsopatham; CC BY 4.0).
# Get wnut17train.conll, emerging.dev.conll and emerging.test.annotated from
# github.com/leondz/emerging_entities_17, rename them as below, and give the folder as data.dir=FOLDER.
task: tagging
data:
  train: train.conll
  valid: dev.conll
  test: test.conll
validation: {max_examples: 2000}  # all of it
