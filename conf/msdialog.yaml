# HUH on MSDialog with the paper's preprocessing and sizes. Give the vectors with glove=FILE.
model:
  encoder: {tokeniser: nltk, max_tokens: 800, widths: [3, 4, 5], filters: 200, opening: 0}
  roles: false
  parent: false
  projection: 0
  hidden: 400
  graph: 400
  history: {top_k: 10, pool: 1000}
history_labels: known
history_dropout: 0
next_weight: 0
first_epochs: 6
epochs: 4
batch_windows: 16
optimiser: adamw
learning_rate: 0.001
