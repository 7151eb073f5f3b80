# HUH's first pass over a fine-tuned RoBERTa: a larger teacher, which needs a GPU. It has never been trained in full.
model:
  encoder:
    transformer: FacebookAI/roberta-base
    max_tokens: 192
    transformer_dropout: 0.1
  projection: 256
  hidden: 128
  graph: 0
  state: 96
  dropout: 0.1
first_epochs: 4
epochs: 0
batch_windows: 24
optimiser: adamw
learning_rate: 0.001
transformer_learning_rate: 0.00007
weight_decay: 0.01
next_weight: 0.15
