# HUH on MRDA with the paper's preprocessing and sizes. Give the vectors with glove=FILE.
model:
  encoder: {tokeniser: nltk, fold_accents: false, max_tokens: 80, widths: [3, 4, 5], filters: 200, opening: 0}
  roles: false
  parent: false
  projection: 0
  hidden: 200
  graph: 200
  history: {top_k: 90, pool: 1000}
  window: 90
  margin: 0
  dropout: 0.2
history_labels: known
history_dropout: 0
next_weight: 0
macro_weight: 0
first_epochs: 1
epochs: 3
first_pass_rate: 1
batch_windows: 2
optimiser: adamw
learning_rate: 0.002
