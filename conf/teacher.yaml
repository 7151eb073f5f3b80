# HUH over a fine-tuned MiniLM: the teacher that the default model is distilled from.
model:
  encoder:
    transformer: sentence-transformers/all-MiniLM-L6-v2
    max_tokens: 96
  projection: 256
  hidden: 128
  graph: 64
  history:
    enabled: false
  parent: false
  dropout: 0.1
first_epochs: 1
epochs: 1
first_pass_rate: 0.6
batch_windows: 4
optimiser: adamw
learning_rate: 0.001
transformer_learning_rate: 0.00012
weight_decay: 0.01
next_weight: 0.1
