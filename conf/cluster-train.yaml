# For eight GPUs. A batch is shared among the workers, so this gives each the default's 32 windows.
engine: cluster
gpu: true
workers: 8
batch_windows: 256
checkpoint_seconds: 120
