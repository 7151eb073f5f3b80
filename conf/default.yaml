# The packaged model. `make default-model` gives it GloVe and the teacher's soft labels.
embeddings: sentence-transformers/all-MiniLM-L6-v2
model:
  encoder: {word_dropout: 0.2}
  dropout: 0.05
first_epochs: 7
epochs: 1
batch_windows: 48
about: |
  It tags English support forums with the 12 acts of MSDialog's taxonomy (Qu et al., 2018).

  ## Data and terms

  | Source | Use | Terms |
  |---|---|---|
  | forum-acts: posts of Stack Exchange sites (iot, cardano, quantumcomputing, beer and meta sites) | training | CC BY-SA |
  | forum-acts: public archives of the urho3d, redash, openenergymonitor, opendcl, gbadev, splitscreenvan, maslowcnc and monero-gui forums | training | none stated for the posts; copyright stays with their authors |
  | GloVe 6B, 50 dimensions (Pennington et al., 2014) | choosing history | PDDL |
  | sentence-transformers/all-MiniLM-L6-v2 | word pieces, first embeddings, and the teacher | Apache-2.0 |

  It is distilled from a fine-tuned MiniLM, which tagged a further 78,266 posts of the same forums;
  `make default-model` trains both.

  The forum labels are model-labelled: a language model read each thread. Scores measure agreement with that
  model, not with people. Both vocabularies are public ones, and the model holds no post, name or history.

  ## Limits

  Other languages, chat and social media were not in the training data. Labelled threads have at most 30 posts.
  Only some of the forums kept threads that got no reply, so `p_next_no_reply` after an opening post follows those.
  Rare acts are much less certain than common ones: see each act's scores.
