# HATN on the embedded, model-written sample: offline, and done within a minute.
base: hatn
data: {name: sample, source: hotels, target: gadgets, unlabelled: test}
model: {vectors: null, dim: 32}
train: {embedding_rate: 20}
# On so few reviews, attention settles for one class's words unless it often has to do without them.
hatn: {min_votes: 2, word_dropout: 0.5, dropout: 0.5, head_decay: 0.05}
