# Our best on MRDA: punctuation is kept, and the model is told who speaks.
embeddings: sentence-transformers/all-MiniLM-L6-v2
model:
  encoder: {max_tokens: 80, widths: [1, 2, 3], filters: 128, opening: 3}
  projection: 256
  hidden: 128
  graph: 0
  parent: false
  window: 33
  dropout: 0.2
next_weight: 0
first_epochs: 6
epochs: 0
batch_windows: 6
optimiser: adamw
learning_rate: 0.003
