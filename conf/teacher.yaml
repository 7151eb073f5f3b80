# HUH's first pass over a fine-tuned MiniLM: the teacher that the default model is distilled from.
model:
  encoder:
    transformer: sentence-transformers/all-MiniLM-L6-v2
    max_tokens: 96
  projection: 256
  hidden: 128
  graph: 0
  parent: false
  dropout: 0.1
first_epochs: 1
epochs: 0
batch_windows: 4
learning_rate: 0.001
transformer_learning_rate: 0.00012
weight_decay: 0.01
next_weight: 0.1
