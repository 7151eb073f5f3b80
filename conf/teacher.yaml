# HUH's first pass over a fine-tuned MiniLM: the teacher that `make default-model` trains.
model:
  encoder:
    transformer: sentence-transformers/all-MiniLM-L6-v2
    max_tokens: 96
  projection: 256
  hidden: 128
  graph: 0
  state: 96
  dropout: 0.1
first_epochs: 2
epochs: 0
batch_windows: 12
optimiser: adamw
learning_rate: 0.001
transformer_learning_rate: 0.00015
weight_decay: 0.01
next_weight: 0.1
