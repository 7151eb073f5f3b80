# The packaged model. `make default-model` gives it GloVe and its teacher.
embeddings: sentence-transformers/all-MiniLM-L6-v2
model:
  encoder: {embedding: 256, word_dropout: 0.2, sentence_layer: 128}
  dropout: 0.05
cut_forums: [twitter-care]
first_epochs: 8
epochs: 1
batch_windows: 48
seed: 1
about: |
  It tags English forums, issue trackers, mailing lists, Reddit and chat with the 12 acts of MSDialog's taxonomy
  (Qu et al., 2018), and says where each thread stands.

  ## Data and terms

  | Source | Use | Terms |
  |---|---|---|
  | Stack Exchange: iot, cardano, quantumcomputing, beer and meta sites | training | CC BY-SA |
  | Forums: urho3d, redash, openenergymonitor, opendcl, gbadev, splitscreenvan, maslowcnc, monday and gemstone | training | none stated for the posts; copyright stays with their authors |
  | Issue trackers: monero-gui, rust, bitcoin-gui, fullpagejs, fzf, sovereign and zxing | training | the same |
  | Mailing lists: r-help, r-sig-mac, blinux, indology and mailstation | training | the same |
  | Reddit: college and iphone. Chat: elm-slack | training | the same |
  | ubuntu-irc, whose replies were linked by the annotators of Kummerfeld et al. (2019) | training | CC BY 4.0 |
  | twitter-care, from IBM's twitter-customer-care-document-prediction | training | Apache-2.0, for the repository |
  | GloVe 6B, 50 dimensions (Pennington et al., 2014) | choosing history | PDDL |
  | sentence-transformers/all-MiniLM-L6-v2 | word pieces, first embeddings, and the teacher | Apache-2.0 |

  Its acts are distilled from a fine-tuned MiniLM, which tagged the 114,997 labelled posts and 77,476 unlabelled ones.
  docs/accuracy.md says how it was made, and has a row for each kind of community.

  The acts and the 3,000 thread states are model-labelled: a language model read each thread. Scores measure agreement
  with that model, not with people. Both vocabularies are public ones, and the model holds no post, name or history.

  ## Limits

  Other languages were not in the training data. Labelled threads have at most 70 posts. Only some of the
  communities kept threads that got no reply, so `p_next_no_reply` after an opening post follows those.
  Rare acts are much less certain than common ones: see each act's scores.
