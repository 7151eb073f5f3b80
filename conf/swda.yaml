# Tanaka's next-act model and protocol, for windows of SwDA. Give the vectors with glove=FILE.
# The paper's context encoder has 513 units, and its utterance encoder is a GRU of 512.
model:
  encoder: {max_tokens: 80, widths: [1, 2, 3], filters: 64, opening: 0}
  roles: false
  parent: false
  hidden: 32
  graph: 0
  next_context: 128
  next_acts: 128
  next_hidden: 100
  next_protocol: tanaka
  single_label: true
  dropout: 0.1
glove_words: 20000
next_weight: 3
first_epochs: 1
epochs: 0
batch_windows: 128
buffer_posts: 1000000
optimiser: adamw
learning_rate: 0.003
