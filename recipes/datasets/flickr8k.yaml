# A part of Flickr8k, five captions a photograph (Hodosh, Young and Hockenmaier, 2013).
# Get the photographs and Flickr8k_text from the authors. Write each split as a CSV with the columns
# image and caption, put the photographs in images.tar, and give the folder as data.dir=FOLDER.
task: captioning
data: {train: train.csv.gz, valid: val.csv, test: test.csv, media: images.tar}
features: {model: facebook/dinov2-small}
search: {length_penalty: 0.5}
