# HATN on the embedded, model-written sample: offline, and done within a minute.
base: hatn
data: {name: sample, source: hotels, target: gadgets, unlabelled: test}
model: {vectors: null, dim: 64}
hatn: {min_votes: 2}
